"""JaxMARL's spread over a batch of environments."""

import jax
import jax.numpy as jnp
import jaxmarl
import recipe
from jax_timing import Array, Tree

# JaxMARL ends an episode one step after `max_steps`.
ENV = jaxmarl.make(
    "MPE_simple_spread_v3",
    num_agents=recipe.AGENTS,
    num_landmarks=recipe.AGENTS,
    local_ratio=recipe.LOCAL_RATIO,
    max_steps=recipe.EPISODE_STEPS - 1,
)


def stack(by_agent: dict[str, Array]) -> Array:
    return jnp.stack([by_agent[agent] for agent in ENV.agents])


def reset(key: Array, envs: int) -> tuple[Tree, Tree]:
    """Returns the observations by agent, and the state."""
    observations, state = jax.vmap(ENV.reset)(jax.random.split(key, envs))
    return observations, state


def step(key: Array, state: Tree, actions: Array) -> tuple[Tree, Tree, Tree, Array]:
    """Takes actions [agent, env]; returns observations, state, rewards and ends. Finished episodes start anew."""
    keys = jax.random.split(key, actions.shape[1])
    observations, state, rewards, ends, _ = jax.vmap(ENV.step)(keys, state, dict(zip(ENV.agents, actions, strict=True)))
    return observations, state, rewards, ends["__all__"]
