"""Environments for PettingZoo."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

try:
    import pettingzoo
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("shoal.pettingzoo needs PettingZoo: pip install pettingzoo", name=error.name) from error

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from . import _episodes, _inputs
from ._array import Array
from ._batch import Ending
from ._config import ConfigLike, Keys
from ._inputs import Values

__all__ = ["ParallelEnv"]

_Observations: TypeAlias = dict[str, NDArray[np.float32]]
_Infos: TypeAlias = dict[str, dict[str, Any]]


class ParallelEnv(_episodes.Adapter, pettingzoo.ParallelEnv):
    """One environment, on the CPU, whose agents are named `GROUP_N`. Further keywords are its parameters.

    A copy that is stepped goes on exactly as its original would. A copy that is first reset without a seed draws a seed
    of its own, as mpe2's copies do: SuperSuit makes its vector environments from copies.
    """

    def __init__(
        self, config: ConfigLike, overrides: Keys | None = None, *, render_mode: None = None, **parameters: object
    ) -> None:
        self._batch = _episodes.one_on_the_cpu(_episodes.configure(config, overrides, render_mode, parameters))
        spec = self._batch.spec
        seats = {id_: (group, slot) for group in spec.groups.values() for slot, id_ in enumerate(group.agents)}
        self._seats = {f"{group.name}_{slot}": (group, slot) for group, slot in map(seats.__getitem__, sorted(seats))}
        self._departed: set[str] = set()
        self._in_use = False

        self.metadata = {"name": spec.name, "render_modes": []}
        self.render_mode = render_mode
        self.possible_agents = list(self._seats)
        self.agents: list[str] = []
        groups = {agent: group for agent, (group, _) in self._seats.items()}
        self.observation_spaces = {
            agent: _episodes.unbounded(group.observation_size) for agent, group in groups.items()
        }
        self.action_spaces = {agent: _episodes.space_of(group.actions) for agent, group in groups.items()}
        self.state_space = _episodes.unbounded(len(self.state()))

    def observation_space(self, agent: str) -> spaces.Box:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[_Observations, _Infos]:
        if seed is None and self._in_use:
            self._batch.reset()
        else:
            self._batch.restart(seed)
        self._in_use = True
        self._departed.clear()
        self.agents = self._present()
        return self._observe(self.agents)

    def step(
        self, actions: Mapping[str, Values]
    ) -> tuple[_Observations, dict[str, float], dict[str, bool], dict[str, bool], _Infos]:
        """Takes an action for each of `agents`, and ignores those of agents that have left."""
        if not self.agents:
            raise RuntimeError("no episode is under way; call reset")
        batch = self._batch
        self._submit(actions)
        batch.step()
        self._in_use = True

        involved = {*self.agents, *self._present()}
        agents = [agent for agent in self._seats if agent in involved]
        observations, infos = self._observe(agents)
        rewards = {agent: float(reward) for agent, reward in self._read(batch.rewards, agents).items()}
        endings = self._read(batch.endings, agents)
        terminations = {agent: int(ending) == Ending.TERMINATED for agent, ending in endings.items()}
        truncations = dict.fromkeys(agents, batch.truncated().to_host().item())
        self._departed.update(agent for agent in agents if terminations[agent] or truncations[agent])
        self.agents = [agent for agent in agents if agent not in self._departed]
        if not self.agents:
            totals = {name: total.item() for name, total in batch.totals().items()}
            infos = {agent: info | totals for agent, info in infos.items()}
        return observations, rewards, terminations, truncations, infos

    def state(self) -> NDArray[np.float32]:
        """The environment's global state, or else all agents' observations concatenated."""
        if self._batch.spec.global_state_size > 0:
            return self._batch.global_state().to_host().ravel()
        return np.concatenate(list(self._read(self._batch.observations, self.possible_agents).values()))

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_in_use": False}

    def _submit(self, actions: Mapping[str, Values]) -> None:
        if unknown := [agent for agent in actions if agent not in self._seats]:
            raise ValueError(f"{unknown[0]!r} is not among possible_agents")
        if missing := [agent for agent in self.agents if agent not in actions]:
            raise ValueError(f"{missing[0]} is in the episode, and needs an action")
        rows = {name: self._batch.actions(name).to_host() for name in self._batch.spec.groups}
        for agent in self.agents:
            group, slot = self._seats[agent]
            what = f"the action of {agent}"
            convert = _inputs.reals if group.actions.is_continuous else _inputs.integers
            rows[group.name][0, slot] = convert(what, _inputs.shaped(what, actions[agent], (group.actions.size,)))
        for name, values in rows.items():
            self._batch.submit(values, name)

    def _read(self, array_of: Callable[[str], Array], agents: list[str]) -> dict[str, Any]:
        rows = {name: array_of(name).to_host()[0] for name in self._batch.spec.groups}
        return {agent: rows[self._seats[agent][0].name][self._seats[agent][1]] for agent in agents}

    def _present(self) -> list[str]:
        """The active agents, without any that have left: PettingZoo lets no agent come back."""
        active = self._read(self._batch.active, self.possible_agents)
        return [agent for agent in self._seats if active[agent] and agent not in self._departed]

    def _observe(self, agents: list[str]) -> tuple[_Observations, _Infos]:
        masks = self._read(self._batch.action_masks, agents)
        infos = {agent: _episodes.mask_info(self._seats[agent][0].actions, masks[agent]) for agent in agents}
        return self._read(self._batch.observations, agents), infos
