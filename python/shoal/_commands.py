"""What the commands other than `shoal train` and `shoal report` do."""

from __future__ import annotations

import os
from pathlib import Path

from . import _core, _inputs
from ._config import Config, ConfigLike, Keys, PathLike
from ._records import EnvSpec, Evaluation, Placement, ReplaySummary


def evaluate(
    config: ConfigLike, overrides: Keys | None = None, *, episodes: int = 1000, greedy: bool = False
) -> Evaluation:
    """Scores a run, given its folder or a checkpoint, or plays a config's policies without training them."""
    return _core.evaluate(_to_play(config, overrides), _inputs.whole_number("episodes", episodes, 31), bool(greedy))


def write_replay(
    config: ConfigLike, overrides: Keys | None = None, *, out: PathLike, episodes: int = 3, greedy: bool = False
) -> ReplaySummary:
    """Writes the first episodes that `evaluate` plays as a player (.html), an animation (.gif) or data (.json)."""
    count = _inputs.whole_number("episodes", episodes, 31)
    return _core.write_replay(_to_play(config, overrides), out, count, bool(greedy))


def devices(config: ConfigLike | None = None, overrides: Keys | None = None) -> Placement:
    """Explains where a config would run. An unavailable device gives the outcome "error", not an exception.

    It asks CUDA whatever the config's device. After that, CUDA_VISIBLE_DEVICES is fixed for this process.
    """
    return _core.placement(Config(config, overrides)._native)


def environments() -> dict[str, EnvSpec]:
    """Every environment that a config can name, described with its default parameters."""
    return {spec.name: spec for spec in _core.environments()}


def features() -> tuple[str, ...]:
    """The optional parts that this build has, of "CUDA", "NCCL" and "MPI"."""
    return tuple(_core.features())


def _to_play(config: ConfigLike, overrides: Keys | None) -> _core.Config:
    if isinstance(config, str | os.PathLike) and (Path(config).is_dir() or Path(config).suffix == ".safetensors"):
        config = Config.from_run(config)
    return Config(config, overrides)._native
