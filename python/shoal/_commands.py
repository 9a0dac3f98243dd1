"""What the commands other than `shoal train` and `shoal report` do."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

from . import _core, _inputs
from ._config import Config, ConfigLike, Keys, PathLike
from ._records import EnvSpec, Evaluation, PairedEvaluation, Placement, ReplaySummary


def evaluate(
    config: ConfigLike, overrides: Keys | None = None, *, episodes: int = 1000, greedy: bool = False
) -> Evaluation:
    """Scores a run, given its folder or a checkpoint, or plays a config's policies without training them."""
    return _core.evaluate(_to_play(config, overrides), _inputs.whole_number("episodes", episodes, 31), bool(greedy))


def evaluate_against(
    config: ConfigLike,
    baseline: ConfigLike,
    overrides: Keys | None = None,
    *,
    episodes: int = 1000,
    greedy: bool = False,
) -> PairedEvaluation:
    """Scores two runs or configs on the same episodes. `overrides` apply to both."""
    count = _inputs.whole_number("episodes", episodes, 31)
    return _core.evaluate_against(_to_play(config, overrides), _to_play(baseline, overrides), count, bool(greedy))


def exploit(
    run: ConfigLike,
    overrides: Keys | None = None,
    *,
    policy: str,
    out: PathLike,
    episodes: int = 1000,
    greedy: bool = False,
) -> PairedEvaluation:
    """Retrains one policy against the others, as a new run in `out`, and scores that against the run as it was."""
    count = _inputs.whole_number("episodes", episodes, 31)
    return _core.exploit(_to_play(run, overrides), policy, out, count, bool(greedy))


def write_replay(
    config: ConfigLike,
    overrides: Keys | None = None,
    *,
    out: PathLike,
    episodes: int = 3,
    greedy: bool = False,
    fields: str | Iterable[str] = (),
    size: int = 480,
    speed: float | None = None,
    light: bool = False,
    status_bar: bool = True,
) -> ReplaySummary:
    """Writes the first episodes that `evaluate` plays as .html, .gif, .mp4, .png frames, .npz or .json."""
    return _core.write_replay(
        _to_play(config, overrides),
        out,
        _inputs.whole_number("episodes", episodes, 31),
        bool(greedy),
        [fields] if isinstance(fields, str) else list(fields),
        _inputs.whole_number("size", size, 31),
        speed or 0,
        bool(light),
        bool(status_bar),
    )


def export_onnx(run: ConfigLike, path: PathLike, policy: str | None = None, *, overrides: Keys | None = None) -> None:
    """Writes a policy's greedy actor as the ONNX model of docs/exporting.md."""
    _core.export_onnx(_to_play(run, overrides), path, policy or "")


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
