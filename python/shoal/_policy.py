from __future__ import annotations

from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from . import _core, _inputs
from ._config import PathLike
from ._inputs import Values
from ._records import ActionSpace


class Policy:
    """A trained policy that acts on the CPU. `load` and `Trainer.policy` give one."""

    def __init__(self, native: _core.Policy) -> None:
        if not isinstance(native, _core.Policy):
            raise TypeError("get a policy from Policy.load or Trainer.policy")
        self._native = native
        self._actions = native.action_space()

    @staticmethod
    def load(path: PathLike, name: str | None = None) -> Policy:
        """`path` is a run's folder or a weights file. `name` may be left out if there is only one policy."""
        return Policy(_core.Policy.load(path, name or ""))

    @property
    def observation_size(self) -> int:
        return self._native.observation_size()

    @property
    def observation_shape(self) -> tuple[int, ...]:
        return tuple(self._native.observation_shape())

    @property
    def action_space(self) -> ActionSpace:
        return self._actions

    @property
    def memory_size(self) -> int:
        """The size of each agent's hidden state; 0 unless the policy is recurrent."""
        return self._native.memory_size()

    def reseed(self, seed: SupportsIndex) -> None:
        """Restarts the draws of `act`. They start from seed 0."""
        self._native.reseed(_inputs.whole_number("seed", seed, 64))

    def act(
        self,
        observations: Values,
        *,
        greedy: bool = False,
        masks: Values = None,
        memory: NDArray[np.float32] | None = None,
    ) -> NDArray[Any]:
        """From [..., *observation shape] or [..., observation size] values, gives [..., action size] choices or values.

        `greedy` takes each head's likeliest choice, or each value's mean, in place of a draw. `masks` is [..., choices
        of all heads], true where legal. A recurrent policy updates its hidden state `memory`, [..., memory size]: zero
        it when an episode starts. A policy with `agent_id` needs all its agents, in [env, agent] order.
        """
        seen, legal, state = self._checked(observations, masks, memory)
        continuous = self._actions.is_continuous
        actions: NDArray[Any] = np.empty((*seen.shape[:-1], self._actions.size), np.float32 if continuous else np.int32)
        act = self._native.act_continuous if continuous else self._native.act_discrete
        act(seen, actions, bool(greedy), legal, state)
        return actions

    def probabilities(
        self, observations: Values, masks: Values = None, *, memory: NDArray[np.float32] | None = None
    ) -> NDArray[np.float32]:
        """As `act`, but gives [..., choices of all heads]: the chance that `act` would make each choice."""
        seen, legal, state = self._checked(observations, masks, memory)
        chances = np.empty((*seen.shape[:-1], sum(self._actions.choices)), np.float32)
        self._native.probabilities(seen, chances, False, legal, state)
        return chances

    def _checked(
        self, observations: Values, masks: Values, memory: NDArray[np.float32] | None
    ) -> tuple[NDArray[Any], NDArray[Any], NDArray[np.float32]]:
        seen = _inputs.on_host(observations)
        seen = _inputs.reals("observations", seen.view(np.uint8) if seen.dtype == np.bool_ else seen)
        if seen.shape[-len(shape := self.observation_shape) :] == shape:
            seen = seen.reshape(*seen.shape[: -len(shape)], self.observation_size)
        elif len(shape) > 1 and seen.shape[-1:] != (self.observation_size,):
            raise ValueError(f"observations must end in the shape {shape}, not {seen.shape}")
        agents = seen.shape[:-1]
        seen = _inputs.shaped("observations", seen, (*agents, self.observation_size))
        legal = _inputs.on_host(() if masks is None else masks)
        if legal.size:  # a batch gives empty masks for a group that has none
            legal = _inputs.flags("masks", _inputs.shaped("masks", legal, (*agents, sum(self._actions.choices))))
        else:
            legal = np.empty(0, np.uint8)
        return seen, legal, self._checked_memory(memory, (*agents, self.memory_size))

    def _checked_memory(self, memory: NDArray[np.float32] | None, shape: tuple[int, ...]) -> NDArray[np.float32]:
        if memory is None and self.memory_size == 0:
            return np.empty(0, np.float32)
        if (
            isinstance(memory, np.ndarray)
            and memory.shape == shape
            and memory.dtype == np.float32
            and memory.flags.carray
        ):
            return memory
        raise ValueError(f"memory is updated in place, so it must be an array like np.zeros({shape}, np.float32)")
