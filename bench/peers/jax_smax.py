"""JaxMARL's SMAX over a batch of environments, with arrays of [env, agent, ...]."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax_timing import Array, Tree
from jaxmarl.environments.smax import HeuristicEnemySMAX, map_name_to_scenario


class View(NamedTuple):
    observations: Array
    masks: Array
    global_state: Array  # [env, value]


class Battles:
    def __init__(self, scenario: str, envs: int) -> None:
        self.env, self.envs = HeuristicEnemySMAX(scenario=map_name_to_scenario(scenario)), envs
        self.agents = len(self.env.agents)

    def stack(self, by_agent: dict[str, Array]) -> Array:
        return jnp.stack([by_agent[agent] for agent in self.env.agents], axis=1)

    def view(self, observations: Tree, state: Tree) -> View:
        masks = self.stack(jax.vmap(self.env.get_avail_actions)(state))
        return View(self.stack(observations), masks.astype(bool), observations["world_state"])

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
