"""JaxMARL's spread over a batch of environments, and the timing of a compiled function of it."""

import math
import time
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

import jax
import jax.numpy as jnp
import jaxmarl
import recipe
from worker import serve

Array = Any
Tree = Any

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


def serve_compiled(advance: Callable[[Tree], tuple[Tree, Array]], carry: Tree, env_steps: int) -> None:
    """`advance` makes `env_steps` steps, and returns the next carry and a figure that must be finite."""
    # Strong types, since a compiled function must accept its own output.
    carry = jax.tree.map(lambda leaf: jax.lax.convert_element_type(leaf, leaf.dtype), carry)
    start = time.perf_counter()
    compiled = jax.jit(advance).lower(carry).compile()
    compile_seconds = time.perf_counter() - start

    def work() -> int:
        nonlocal carry
        carry, figure = jax.block_until_ready(compiled(carry))
        if not math.isfinite(figure):
            raise FloatingPointError(f"{advance.__name__} gave {figure}")
        return env_steps

    serve(f"JaxMARL {version('jaxmarl')}", work, compile_seconds)
