from __future__ import annotations

import enum
from collections.abc import Mapping
from typing import SupportsIndex, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from . import _core, _inputs
from ._array import Array, Stream, device_name, stream_handle
from ._config import Config, ConfigLike, Keys
from ._inputs import Values
from ._records import EnvSpec, GroupSpec

Group: TypeAlias = str | int | None
_T = TypeVar("_T")


class Ending(enum.IntEnum):
    """Whether and how a step ended one agent's episode."""

    NONE = 0
    TERMINATED = 1
    """The agent has left, or the rules ended the episode: do not bootstrap."""
    TRUNCATED = 2
    """The time limit cut it off: bootstrap from its final observation."""


class Batch:
    """`num_envs` environments on one device, stepped together. Each starts in its first episode.

    A `group` is a name or an index, and may be left out if there is only one. Each step or reset overwrites the
    arrays, except the copies that `state` returns. Without `auto_reset`, an environment whose episode ends stands still
    until it is reset. On a GPU, calls queue work on `stream`, by default CUDA's legacy default stream.
    """

    def __init__(
        self, config: ConfigLike, overrides: Keys | None = None, *, auto_reset: bool = True, stream: Stream = None
    ) -> None:
        self._native = _core.Batch.create(
            Config(config, overrides)._native, bool(auto_reset), stream_handle(stream), stream
        )
        self._spec = self._native.spec()
        self._size = self._native.size()
        self._reset_mask = self._array(self._native.reset_mask())
        self._metric_names = {name: name for metric in self._spec.metrics.values() for name in metric.names}
        self._groups: dict[Group, tuple[int, GroupSpec]] = {}
        for index, group in enumerate(self._spec.groups.values()):
            self._groups[index] = self._groups[group.name] = (index, group)
        if len(self._spec.groups) == 1:
            self._groups[None] = self._groups[0]

    @property
    def spec(self) -> EnvSpec:
        return self._spec

    @property
    def num_envs(self) -> int:
        return self._size

    @property
    def device(self) -> str:
        """`cpu` or `cuda:N`."""
        return device_name(self._native.device())

    def reset(self, mask: Values = None) -> None:
        """Starts a new episode in every environment, or in those where `mask`, [env], is true."""
        if mask is None:
            self._native.reset()
        elif mask is self._reset_mask:
            self._native.reset_masked()
        else:
            self._native.reset_where(_inputs.flags("the mask", _inputs.shaped("the mask", mask, (self._size,))))

    def reset_mask(self) -> Array:
        """[env], to write in place and give to `reset`."""
        return self._reset_mask

    def reseed(self, seed: SupportsIndex) -> None:
        """Restarts the batch as if it had been constructed with this seed."""
        self._native.reseed(_inputs.whole_number("seed", seed, 63))

    def set_actions(self, values: Values, group: Group = None) -> None:
        """Checks and copies [env, agent, action size] values, by way of the host."""
        index, spec = self._group(group)
        space = spec.actions
        array = _inputs.shaped("actions", values, (self._size, len(spec.agents), space.size))
        if not space.is_continuous:
            self._native.set_discrete_actions(index, _inputs.integers("actions", array))
            return
        array = _inputs.reals("actions", array)
        continuous = array.reshape(-1, space.size)[:, len(space.choices) :]
        if (outside := ~((continuous >= space.low) & (continuous <= space.high))).any():
            row, value = np.argwhere(outside)[0]
            low, high = space.low[value], space.high[value]
            raise ValueError(f"actions must be from {low:g} to {high:g}, not {continuous[row, value]}")
        self._native.set_continuous_actions(index, array)

    def actions(self, group: Group = None) -> Array:
        """[env, agent, action size], to write in place. Nothing is checked: the step clamps each value to its range."""
        index, spec = self._group(group)
        view = self._native.continuous_actions if spec.actions.is_continuous else self._native.discrete_actions
        return self._array(view(index))

    def sample_actions(self) -> None:
        """Gives every agent a uniformly random legal action."""
        self._native.sample_actions()

    def step(self) -> None:
        self._native.step()

    def wait(self) -> None:
        """Blocks until all that is queued is done."""
        self._native.wait()

    def hand_over(self, stream: Stream) -> None:
        """Makes whatever is queued next on `stream` wait for all that the batch has queued."""
        self._native.hand_over(stream_handle(stream))

    def observations(self, group: Group = None) -> Array:
        """[env, agent, *observation shape]. After an automatic reset, the new episode's first observation."""
        return self._array(self._native.observations(self._group(group)[0], False))

    def final_observations(self, group: Group = None) -> Array:
        """The same shape: an episode's last observation, valid for the environments that ended on the latest step."""
        return self._array(self._native.observations(self._group(group)[0], True))

    def rewards(self, group: Group = None) -> Array:
        """[env, agent]."""
        return self._array(self._native.rewards(self._group(group)[0]))

    def shaped_rewards(self, group: Group = None) -> Array:
        """[env, agent], where `spec.has_shaped_rewards`. They are no part of `rewards`."""
        return self._array(self._native.shaped_rewards(self._group(group)[0]))

    def endings(self, group: Group = None) -> Array:
        """[env, agent]: each agent's `Ending` on the latest step, even where a new episode has begun."""
        return self._array(self._native.endings(self._group(group)[0]))

    def active(self, group: Group = None) -> Array:
        """[env, agent]: false once the agent has left its episode."""
        return self._array(self._native.active(self._group(group)[0]))

    def deciding(self, group: Group = None) -> Array:
        """[env, agent]: false where the next step will ignore the agent's action, since it has left or waits."""
        return self._array(self._native.deciding(self._group(group)[0]))

    def action_masks(self, group: Group = None) -> Array:
        """[env, agent, choices of all heads]: true where legal. The last extent is 0 for a group without masks."""
        return self._array(self._native.action_masks(self._group(group)[0]))

    def terminated(self) -> Array:
        """[env]: whether the latest step ended the episode by the rules."""
        return self._array(self._native.terminated())

    def truncated(self) -> Array:
        """[env]: whether the latest step reached the time limit. Both can hold."""
        return self._array(self._native.truncated())

    def metric(self, name: str) -> Array:
        """[env]: the total of a metric, or a vector's NAME.LABEL, where the latest step ended the episode, else 0."""
        return self._array(self._native.metric(self._named("metric", self._metric_names, name)))

    def global_state(self) -> Array:
        """[env, global state size]."""
        return self._array(self._native.global_state())

    def final_global_state(self) -> Array:
        return self._array(self._native.final_global_state())

    def state(self, name: str) -> Array:
        """A new copy of one of `spec.state`, as [env, count, components]."""
        is_integer = self._named("state", self._spec.state, name).is_integer
        return self._array(self._native.integer_state(name) if is_integer else self._native.real_state(name))

    def set_state(self, name: str, values: Values) -> None:
        """Replaces the named state, and updates the observations. An array from `state` never leaves the device."""
        spec = self._named("state", self._spec.state, name)
        what, shape = f"the state {name}", (self._size, spec.count, spec.components)
        if isinstance(values, Array) and values.shape == shape and self._native.restore_state(name, values._native):
            return
        array = _inputs.shaped(what, values, shape)
        if spec.is_integer:
            self._native.set_integer_state(name, _inputs.integers(what, array))
        else:
            self._native.set_real_state(name, _inputs.reals(what, array))

    def render(self, env: int = 0, size: int = 480) -> NDArray[np.uint8]:
        """Draws one environment as it is now, as [size, size, RGB]. The view only grows from call to call."""
        channels = self._native.render(_inputs.whole_number("env", env, 31), _inputs.whole_number("size", size, 31))
        return np.frombuffer(channels, np.uint8).reshape(size, size, 3).copy()

    def _array(self, native: _core.Array) -> Array:
        return Array(self._native, native)

    def _group(self, group: Group) -> tuple[int, GroupSpec]:
        if group in self._groups:
            return self._groups[group]
        problem = "name one" if group is None else f"{group!r} is none of them"
        raise ValueError(f"{self._spec.name} has the groups {', '.join(self._spec.groups)}; {problem}")

    def _named(self, kind: str, specs: Mapping[str, _T], name: str) -> _T:
        if name in specs:
            return specs[name]
        raise ValueError(f"{self._spec.name} has no {kind} named {name!r}; it has {', '.join(specs) or 'none'}")

    def __repr__(self) -> str:
        return f"<shoal.Batch of {self._size} {self._spec.name} on {self.device}>"
