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

__all__ = ["AECEnv", "ParallelEnv"]

_Observations: TypeAlias = dict[str, NDArray[Any]]
_Infos: TypeAlias = dict[str, dict[str, Any]]


class ParallelEnv(_episodes.Adapter, pettingzoo.ParallelEnv):
    """One environment, on the CPU, whose agents are named `GROUP_N`. Further keywords are its parameters.

    A copy that is stepped goes on exactly as its original would. A copy that is first reset without a seed draws a seed
    of its own, as mpe2's copies do: SuperSuit makes its vector environments from copies.
    """

    def __init__(
        self, config: ConfigLike, overrides: Keys | None = None, *, render_mode: str | None = None, **parameters: object
    ) -> None:
        self._batch = _episodes.one_on_the_cpu(_episodes.configure(config, overrides, render_mode, parameters))
        spec = self._batch.spec
        seats = {id_: (group, slot) for group in spec.groups.values() for slot, id_ in enumerate(group.agents)}
        self._seats = {f"{group.name}_{slot}": (group, slot) for group, slot in map(seats.__getitem__, sorted(seats))}
        self._departed: set[str] = set()
        self._in_use = False

        self.metadata = {"name": spec.name, **_episodes.RENDERING}
        self.render_mode = render_mode
        self.possible_agents = list(self._seats)
        self.agents: list[str] = []
        groups = {agent: group for agent, (group, _) in self._seats.items()}
        self.observation_spaces = {agent: _episodes.observation_space_of(group) for agent, group in groups.items()}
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
        """Takes an action for each of `deciding_agents`, and ignores those of agents that wait or have left."""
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
        if batch.spec.has_shaped_rewards:
            for agent, shaped in self._read(batch.shaped_rewards, agents).items():
                infos[agent]["shaped_reward"] = float(shaped)
        endings = self._read(batch.endings, agents)
        terminations = {agent: int(ending) == Ending.TERMINATED for agent, ending in endings.items()}
        truncations = dict.fromkeys(agents, batch.truncated().to_host().item())
        self._departed.update(agent for agent in agents if terminations[agent] or truncations[agent])
        self.agents = [agent for agent in agents if agent not in self._departed]
        if not self.agents:
            totals = {name: total.item() for name, total in batch.totals().items()}
            infos = {agent: info | totals for agent, info in infos.items()}
        return observations, rewards, terminations, truncations, infos

    @property
    def deciding_agents(self) -> list[str]:
        """Those of `agents` that do not wait for their turn."""
        return [agent for agent, decides in self._read(self._batch.deciding, self.agents).items() if decides]

    def state(self) -> NDArray[np.float32]:
        """The environment's global state, or else all agents' observations concatenated."""
        if self._batch.spec.global_state_size > 0:
            return self._batch.global_state().to_host().ravel()
        observations = self._read(self._batch.observations, self.possible_agents).values()
        return np.concatenate(list(observations), axis=None, dtype=np.float32)

    def render(self) -> NDArray[np.uint8] | None:
        return self._batch.render() if self.render_mode else None

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_in_use": False}

    def _submit(self, actions: Mapping[str, Values]) -> None:
        if unknown := [agent for agent in actions if agent not in self._seats]:
            raise ValueError(f"{unknown[0]!r} is not among possible_agents")
        deciding = self.deciding_agents
        if missing := [agent for agent in deciding if agent not in actions]:
            raise ValueError(f"{missing[0]} is in the episode, and needs an action")
        rows = {name: self._batch.actions(name).to_host() for name in self._batch.spec.groups}
        for agent in deciding:
            group, slot = self._seats[agent]
            rows[group.name][0, slot] = self._checked_action(agent, actions[agent])
        for name, values in rows.items():
            self._batch.submit(values, name)

    def _checked_action(self, agent: str, action: Values) -> NDArray[Any]:
        space, what = self._seats[agent][0].actions, f"the action of {agent}"
        if space.is_continuous:
            return _inputs.reals(what, _inputs.shaped(what, action, (space.size,)))
        choices = _inputs.integers(what, _inputs.shaped(what, action, (space.size,)))
        if ((choices < 0) | (choices >= space.choices)).any():
            raise ValueError(f"{what} is {action}, but its choices run from 0 to {np.squeeze(space.choices) - 1}")
        return choices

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


class AECEnv(_episodes.Adapter, pettingzoo.AECEnv):
    """A `ParallelEnv` that asks one agent at a time, and only those whose turn it is.

    The environment steps once all who decide on that step have acted. An agent's rewards add up until it is next asked.
    """

    def __init__(
        self, config: ConfigLike, overrides: Keys | None = None, *, render_mode: str | None = None, **parameters: object
    ) -> None:
        self._parallel = parallel = ParallelEnv(config, overrides, render_mode=render_mode, **parameters)
        self.metadata = parallel.metadata
        self.render_mode = render_mode
        self.possible_agents = parallel.possible_agents
        self.observation_spaces = parallel.observation_spaces
        self.action_spaces = parallel.action_spaces
        self.state_space = parallel.state_space
        self.agents: list[str] = []
        self._observations: dict[str, NDArray[Any]] = {}

    def observation_space(self, agent: str) -> spaces.Box:
        return self._parallel.observation_space(agent)

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self._parallel.action_space(agent)

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        self._observations, self.infos = self._parallel.reset(seed, options)
        self._actions: dict[str, NDArray[Any]] = {}
        self.agents = list(self._parallel.agents)
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = dict(self.rewards)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict(self.terminations)
        self._go_on()

    def observe(self, agent: str) -> NDArray[Any]:
        self._expect_reset()
        return self._observations[agent]

    def last(self, observe: bool = True) -> tuple[NDArray[Any] | None, float, bool, bool, dict[str, Any]]:
        self._expect_reset()
        observation, reward, terminated, truncated, info = super().last(observe)
        return observation, reward, terminated, truncated, info

    def state(self) -> NDArray[np.float32]:
        return self._parallel.state()

    def render(self) -> NDArray[np.uint8] | None:
        return self._parallel.render()

    def close(self) -> None:
        """There is no window to close, but PettingZoo asks for this wherever there is `render`."""

    def step(self, action: Values) -> None:
        """Takes the action of `agent_selection`, which must be None once that agent's episode has ended."""
        if not self.agents:
            raise RuntimeError("no episode is under way; call reset")
        agent = self.agent_selection
        if self.terminations[agent] or self.truncations[agent]:
            self._was_dead_step(action)
        else:
            self._actions[agent] = self._parallel._checked_action(agent, action).copy()
            self._cumulative_rewards[agent] = 0.0
            self._clear_rewards()
        self._go_on()

    def _expect_reset(self) -> None:
        if not self._observations:
            raise RuntimeError("no episode has begun; call reset")

    def _go_on(self) -> None:
        """Steps the environment until some agent must act, or hear that its episode has ended."""
        while self.agents:
            ended = [agent for agent in self.agents if self.terminations[agent] or self.truncations[agent]]
            if asked := ended or [agent for agent in self._parallel.deciding_agents if agent not in self._actions]:
                self.agent_selection = asked[0]
                return
            observations, rewards, terminations, truncations, infos = self._parallel.step(self._actions)
            self._actions = {}
            self.agents = list(observations)
            self._observations |= observations
            self.terminations, self.truncations, self.infos = terminations, truncations, infos
            for agent, reward in rewards.items():
                self.rewards[agent] = self.rewards.get(agent, 0.0) + reward
                self._cumulative_rewards[agent] = self._cumulative_rewards.get(agent, 0.0) + reward
