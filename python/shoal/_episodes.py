"""What the adapters for Gymnasium and PettingZoo share."""

from __future__ import annotations

import secrets
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _inputs
from ._batch import Batch
from ._config import Config, ConfigLike, Keys
from ._inputs import Values
from ._records import ActionSpace

try:
    from gymnasium import spaces
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("shoal's adapters need Gymnasium: pip install gymnasium", name=error.name) from error


class Episodes(Batch):
    """A batch that is reset by hand, starts from a random seed, and pickles with its state."""

    def __init__(self, config: Config, seed: int | None = None) -> None:
        self._config = config
        self._seed = secrets.randbits(63) if seed is None else seed
        super().__init__(config, {"seed": self._seed}, auto_reset=False)

    def start(self, seed: int | None) -> None:
        if seed is None:
            self.reset()
        else:
            self._seed = _inputs.whole_number("seed", seed, 64) % 2**63  # libraries draw seeds of 64 bits
            self.reseed(self._seed)

    def submit(self, values: Values, group: str | None = None) -> None:
        """Clips continuous values first, as Gymnasium's and mpe2's own environments do."""
        space = self._group(group)[1].actions
        if space.is_continuous:
            values = _inputs.reals("actions", _inputs.on_host(values)).clip(space.low[0], space.high[0])
        self.set_actions(values, group)

    def totals(self) -> dict[str, NDArray[Any]]:
        return {name: self.metric(name).to_host() for name in self.spec.metrics}

    def __reduce__(self) -> tuple[Any, ...]:
        return Episodes, (self._config, self._seed), {name: self.state(name).to_host() for name in self.spec.state}

    def __setstate__(self, state: dict[str, NDArray[Any]]) -> None:
        for name, values in state.items():
            self.set_state(name, values)


def configure(config: ConfigLike, overrides: Keys | None, render_mode: str | None, parameters: Keys) -> Config:
    if render_mode is not None:  # on a TypeError, libraries such as Stable-Baselines3 try again without one
        raise TypeError("render_mode must be None; shoal.write_replay draws episodes")
    return Config(Config(config, overrides), {"env": parameters})


def one_on_the_cpu(config: Config) -> Episodes:
    """A single environment would gain nothing from a GPU or from threads."""
    return Episodes(Config(config, {"num_envs": 1, "device": "cpu", "threads": 1}))


def unbounded(size: int) -> spaces.Box:
    return spaces.Box(-np.inf, np.inf, (size,), np.float32)


def space_of(actions: ActionSpace) -> spaces.Space[Any]:
    if actions.is_continuous:
        return spaces.Box(np.array(actions.low, np.float32), np.array(actions.high, np.float32))
    return spaces.Discrete(actions.choices[0]) if actions.size == 1 else spaces.MultiDiscrete(list(actions.choices))


def mask_info(actions: ActionSpace, mask: NDArray[np.bool_]) -> dict[str, Any]:
    """An agent's mask, if it has one, in the form that its space's `sample` takes."""
    if not actions.masked:
        return {}
    heads = np.split(mask.astype(np.int8), np.cumsum(actions.choices)[:-1])
    return {"action_mask": heads[0] if actions.size == 1 else tuple(heads)}
