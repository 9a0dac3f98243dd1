"""JaxMARL's SMAX, Overcooked and Hanabi over a batch of environments, with arrays of [env, agent, ...]."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax_timing import Array, Tree
from jaxmarl.environments.hanabi import Hanabi
from jaxmarl.environments.overcooked import Overcooked, overcooked_layouts
from jaxmarl.environments.smax import HeuristicEnemySMAX, map_name_to_scenario


class View(NamedTuple):
    observations: Array
    masks: Array
    global_state: Array = None  # [env, value]


class Games(ABC):
    def __init__(self, env: Tree, envs: int) -> None:
        self.env, self.envs, self.agents = env, envs, len(env.agents)

    def stack(self, by_agent: dict[str, Array]) -> Array:
        return jnp.stack([by_agent[agent] for agent in self.env.agents], axis=1)

    @abstractmethod
    def view(self, observations: Tree, state: Tree) -> View: ...

    def reset(self, key: Array) -> tuple[View, Tree]:
        observations, state = jax.vmap(self.env.reset)(jax.random.split(key, self.envs))
        return self.view(observations, state), state

    def step(self, key: Array, state: Tree, actions: Array) -> tuple[View, Tree, Array, Array, Array]:
        """Also returns the team's reward and the episode's end, by env, and each agent's death. Episodes start anew."""
        by_agent = dict(zip(self.env.agents, actions.T, strict=True))
        observations, state, rewards, ends, _ = jax.vmap(self.env.step)(
            jax.random.split(key, self.envs), state, by_agent
        )
        return self.view(observations, state), state, rewards[self.env.agents[0]], ends["__all__"], self.stack(ends)


class Battles(Games):
    def __init__(self, scenario: str, envs: int) -> None:
        super().__init__(HeuristicEnemySMAX(scenario=map_name_to_scenario(scenario)), envs)

    def view(self, observations: Tree, state: Tree) -> View:
        masks = self.stack(jax.vmap(self.env.get_avail_actions)(state))
        return View(self.stack(observations), masks.astype(bool), observations["world_state"])


class Kitchens(Games):
    def __init__(self, layout: str, envs: int) -> None:
        super().__init__(Overcooked(overcooked_layouts[layout]), envs)

    def view(self, observations: Tree, state: Tree) -> View:
        return View(self.stack(observations), jnp.ones((self.envs, self.agents, self.env.num_actions), bool))


class CardTables(Games):
    def __init__(self, players: str, envs: int) -> None:
        super().__init__(Hanabi(num_agents=int(players)), envs)

    def view(self, observations: Tree, state: Tree) -> View:
        return View(self.stack(observations), self.stack(jax.vmap(self.env.get_legal_moves)(state)).astype(bool))


def make(name: str, task: str, envs: int) -> Games:
    """`name` is shoal's."""
    kinds: dict[str, Callable[[str, int], Games]] = {"smax": Battles, "overcooked": Kitchens, "hanabi": CardTables}
    return kinds[name](task, envs)
