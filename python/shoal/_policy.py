from __future__ import annotations

from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from . import _core, _inputs
from ._array import LEGACY_STREAM, Array, Stream, borrow, device_name, stream_handle
from ._config import PathLike
from ._inputs import Shape, Values
from ._records import ActionSpace


class Policy:
    """A trained policy. `load` and `Trainer.policy` give one.

    On the CPU it takes any values, checks them, and gives NumPy arrays. On a GPU it takes any library's arrays on that
    GPU and gives an `Array`. There it only queues work, and checks shapes and types but no values.
    """

    def __init__(self, native: _core.Policy, stream: int = LEGACY_STREAM) -> None:
        if not isinstance(native, _core.Policy):
            raise TypeError("get a policy from Policy.load or Trainer.policy")
        self._native = native
        self._stream = stream
        self._actions = native.action_space()
        self._is_on_cpu = native.device() < 0
        self._in_use: object = None  # the latest call's arrays, which a GPU may not have read yet

    @staticmethod
    def load(path: PathLike, name: str | None = None, *, device: str = "cpu", stream: Stream = None) -> Policy:
        """`path` is a run's folder or a weights file. `name` may be left out if there is only one policy.

        `device` is as the config's key, and `stream` as in `Batch`.
        """
        handle = stream_handle(stream)
        return Policy(_core.Policy.load(path, name or "", str(device), handle, stream), handle)

    @property
    def device(self) -> str:
        """`cpu` or `cuda:N`."""
        return device_name(self._native.device())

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

    def new_memory(self, *agents: int) -> Values:
        """Zeros for `memory`, on the policy's device, as [*agents, memory size]."""
        return self._zeros((*agents, self.memory_size), "float32")

    def act(
        self,
        observations: Values,
        *,
        greedy: bool = False,
        masks: Values = None,
        memory: Values = None,
        out: Values = None,
    ) -> Values:
        """From [..., *observation shape] or [..., observation size] values, gives [..., action size] choices or values.

        `greedy` takes each head's likeliest choice, or each value's mean, in place of a draw. `masks` is [..., choices
        of all heads], true where legal. A recurrent policy updates its hidden state `memory`, [..., memory size]: zero
        it when an episode starts. A policy with `agent_id` needs all its agents, in [env, agent] order. `out`, such as
        a batch's `actions()`, takes the actions in place of a new array.
        """
        return self._run(observations, masks, memory, out, gives_chances=False, greedy=bool(greedy))

    def probabilities(self, observations: Values, masks: Values = None, *, memory: Values = None) -> Values:
        """As `act`, but gives [..., choices of all heads]: the chance that `act` would make each choice."""
        return self._run(observations, masks, memory, None, gives_chances=True, greedy=False)

    def _run(
        self, observations: Values, masks: Values, memory: Values, out: Values, *, gives_chances: bool, greedy: bool
    ) -> Values:
        if self._is_on_cpu:
            observations = _as_reals(observations)
        seen = self._borrow("observations", observations, None, ("float32", "uint8", "bool"))
        agents, choices = self._agents_of(tuple(seen.shape())), sum(self._actions.choices)

        legal = None
        if masks is not None and 0 not in np.shape(masks):  # a batch gives empty masks for a group that has none
            if self._is_on_cpu:
                masks = _inputs.flags("masks", _inputs.shaped("masks", masks, (*agents, choices)))
            legal = self._borrow("masks", masks, (*agents, choices), ("bool", "uint8"))

        state = None
        if memory is not None or self.memory_size > 0:
            try:
                state = self._borrow("memory", memory, (*agents, self.memory_size), ("float32",), is_written=True)
            except (BufferError, TypeError, ValueError) as error:
                like = f"new_memory({', '.join(map(str, agents))})"
                raise ValueError(f"memory is updated in place, so it must be an array like {like}: {error}") from None

        shape = (*agents, choices if gives_chances else self._actions.size)
        dtype = "float32" if gives_chances or self._actions.is_continuous else "int32"
        out = self._zeros(shape, dtype) if out is None else out
        results = self._borrow("out", out, shape, (dtype,), is_written=True)
        self._native.act(seen, results, gives_chances, greedy, legal, state)
        if not self._is_on_cpu:
            self._in_use = (seen, legal, state, results)
        return out

    def _agents_of(self, observed: Shape) -> Shape:
        for row in (self.observation_shape, (self.observation_size,)):
            if observed[-len(row) :] == row:
                return observed[: -len(row)]
        raise ValueError(f"observations must end in the shape {self.observation_shape}, not {observed}")

    def _borrow(
        self, what: str, values: Values, shape: Shape | None, dtypes: tuple[str, ...], *, is_written: bool = False
    ) -> _core.Borrowed:
        array = borrow(what, values, self._native.device(), self._stream, is_written=is_written)
        if shape is not None and tuple(array.shape()) != shape:
            raise ValueError(f"{what} must have the shape {shape}, not {tuple(array.shape())}")
        if array.dtype() not in dtypes:
            raise TypeError(f"{what} must be of {' or '.join(dtypes)}, not {array.dtype()}")
        return array

    def _zeros(self, shape: Shape, dtype: str) -> Values:
        if self._is_on_cpu:
            return np.zeros(shape, dtype)
        return Array(
            self._native, (self._native.real_zeros if dtype == "float32" else self._native.integer_zeros)(shape)
        )


def _as_reals(observations: Values) -> NDArray[Any]:
    seen = _inputs.on_host(observations)
    return _inputs.reals("observations", seen.view(np.uint8) if seen.dtype == np.bool_ else seen)
