from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from . import _core
from ._config import Config, ConfigLike, Keys, PathLike
from ._policy import Policy
from ._records import Metrics, Run


class Trainer:
    """Trains a config's policies an iteration at a time, on every device that `devices` gives. It keeps no folder."""

    def __init__(self, config: ConfigLike, overrides: Keys | None = None) -> None:
        self._native = _core.Trainer.create(Config(config, overrides)._native)

    def iterate(self) -> Metrics:
        """Collects one rollout and learns from it, also beyond the budget."""
        return self._native.iterate()

    @property
    def iteration(self) -> int:
        return self._native.iteration()

    @property
    def iterations(self) -> int:
        """The config's budget."""
        return self._native.iterations()

    @property
    def done(self) -> bool:
        return self.iteration >= self.iterations

    @property
    def description(self) -> str:
        """What runs where, and why, for people to read."""
        return self._native.description()

    def policy(self, name: str | None = None) -> Policy:
        """A copy of the current weights. `name` may be left out if only one policy has weights."""
        return Policy(self._native.policy(name or ""))

    def save(self, file: PathLike) -> None:
        """Writes all policies' weights as safetensors."""
        self._native.save(file)


def train(
    config: ConfigLike,
    overrides: Keys | None = None,
    *,
    out: PathLike | None = None,
    resume: bool = False,
    overwrite: bool = False,
    on_iteration: Callable[[Run, Trainer], bool | None] | None = None,
) -> list[Run]:
    """Trains to the budget into the folder `out`, by default a new one in `runs`. Returns a list of its runs.

    `on_iteration` is called on this thread, and may read the trainer until it returns. It returns False to save and
    stop its run. Ctrl-C, or an exception in it, saves and stops every run, and is then raised.
    """
    config = Config(config, overrides)
    if resume and overwrite:
        raise _core.ConfigError("pass resume or overwrite, not both")
    if out is not None:
        if_taken = _core.IfTaken.RESUME if resume else _core.IfTaken.OVERWRITE if overwrite else _core.IfTaken.REFUSE
    elif resume or overwrite:
        raise _core.ConfigError("name the folder to resume or overwrite with out")
    else:
        out, if_taken = Path("runs", config.environment().name), _core.IfTaken.RENUMBER
    return _core.train(config._native, out, if_taken, None if on_iteration is None else _adapted(on_iteration))


def _adapted(callback: Callable[[Run, Trainer], bool | None]) -> Callable[[Run, _core.Trainer], bool]:
    def goes_on(run: Run, lent: _core.Trainer) -> bool:
        trainer = Trainer.__new__(Trainer)
        trainer._native = lent
        answer = callback(run, trainer)
        return answer is None or bool(answer)

    return goes_on
