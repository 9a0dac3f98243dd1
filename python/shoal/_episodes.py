"""What the adapters for Gymnasium and PettingZoo share."""

from __future__ import annotations

import copy
import operator
import secrets
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from . import _core, _files, _inputs
from ._batch import Batch
from ._config import Config, ConfigLike, Keys
from ._inputs import Values
from ._records import ActionSpace, GroupSpec

try:
    from gymnasium import spaces
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("shoal's adapters need Gymnasium: pip install gymnasium", name=error.name) from error

_AnyAdapter = TypeVar("_AnyAdapter", bound="Adapter")
RENDERING: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 15}
_LARGEST_FLOAT = np.finfo(np.float32).max


class Episodes(Batch):
    """A batch that is reset by hand, starts from a random seed, and pickles with its parameters and its state."""

    def __init__(self, config: Config) -> None:
        self._resolved = config.resolved()
        files = _core.environment_files(self._resolved)
        self._digests = _files.digests(files.values())
        self.is_plugin = "plugin" in files
        super().__init__(config, auto_reset=False)
        self.restart()

    def restart(self, seed: int | None = None) -> None:
        """Starts over from a seed of any size, by default a random one."""
        seed = secrets.randbits(63) if seed is None else operator.index(seed)
        if seed < 0:
            raise ValueError(f"seed cannot be {seed}; it must not be negative")
        self._seed = seed % 2**63
        self.reseed(self._seed)

    def submit(self, values: Values, group: str | None = None) -> None:
        """Sets actions without checking continuous bounds, since a reward may depend on the unclipped action."""
        index, spec = self._group(group)
        if spec.actions.is_continuous:
            finite = _inputs.reals("actions", _inputs.on_host(values)).clip(-_LARGEST_FLOAT, _LARGEST_FLOAT)
            if heads := len(spec.actions.choices):
                choices = finite.reshape(-1, spec.actions.size)[:, :heads]
                choices[:] = choices.round().clip(0, np.subtract(spec.actions.choices, 1))
            self._native.set_continuous_actions(index, finite)
        else:
            self.set_actions(values, group)

    def totals(self) -> dict[str, NDArray[Any]]:
        return {name: self.metric(name).to_host() for metric in self.spec.metrics.values() for name in metric.names}

    def __getstate__(self) -> dict[str, Any]:
        return {
            "resolved": self._resolved,
            "digests": self._digests,
            "is_plugin": self.is_plugin,
            "num_envs": self.num_envs,
            "seed": self._seed,
            "state": {name: self.state(name).to_host() for name in self.spec.state},
        }

    def __setstate__(self, saved: dict[str, Any]) -> None:
        self._resolved, self._digests, self.is_plugin = saved["resolved"], saved["digests"], saved["is_plugin"]
        _files.expect_unchanged(self._digests)
        # The policies play no part here, and the weights that they load may be gone.
        overrides = {"num_envs": saved["num_envs"], "policies": None}
        super().__init__(Config.parse(self._resolved), overrides, auto_reset=False)
        self.restart(saved["seed"])
        for name, values in saved["state"].items():
            self.set_state(name, values)


class Adapter:
    """Gives even a shallow copy a batch of its own, so that stepping the copy leaves the original where it was."""

    def __copy__(self: _AnyAdapter) -> _AnyAdapter:
        return copy.deepcopy(self)


def configure(config: ConfigLike, overrides: Keys | None, render_mode: str | None, parameters: Keys) -> Config:
    if render_mode not in (None, *RENDERING["render_modes"]):  # on a TypeError, some libraries try again without one
        raise TypeError(f"render_mode must be None or 'rgb_array', not {render_mode!r}")
    return Config(Config(config, overrides), {"env": parameters, "shards": None})


def one_on_the_cpu(config: Config) -> Episodes:
    """A single environment would gain nothing from a GPU or from threads."""
    return Episodes(Config(config, {"num_envs": 1, "device": "cpu", "threads": 1}))


def unbounded(size: int) -> spaces.Box:
    return spaces.Box(-np.inf, np.inf, (size,), np.float32)


def observation_space_of(group: GroupSpec) -> spaces.Box:
    shape = group.observation_shape
    if group.observation_dtype == "float32":
        return spaces.Box(-np.inf, np.inf, shape, np.float32)
    return spaces.Box(0, 1 if group.observation_dtype == "bool" else 255, shape, np.dtype(group.observation_dtype).type)


def space_of(actions: ActionSpace) -> spaces.Space[Any]:
    """Trainers take a Box for mixed actions, whose choices `Episodes.submit` rounds."""
    if actions.is_continuous:
        low = (0,) * len(actions.choices) + actions.low
        high = (*(count - 1 for count in actions.choices), *actions.high)
        return spaces.Box(np.array(low, np.float32), np.array(high, np.float32))
    return spaces.Discrete(actions.choices[0]) if actions.size == 1 else spaces.MultiDiscrete(list(actions.choices))


def mask_info(actions: ActionSpace, mask: NDArray[np.bool_]) -> dict[str, Any]:
    """An agent's mask, if it has one, in the form that its space's `sample` takes."""
    if not actions.masked:
        return {}
    heads = np.split(mask.astype(np.int8), np.cumsum(actions.choices)[:-1])
    return {"action_mask": heads[0] if actions.size == 1 else tuple(heads)}
