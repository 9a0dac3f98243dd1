"""peer_jaxmarl_sim.py ENVS: JaxMARL's spread under random actions."""

import sys

import jax
import jax.numpy as jnp
import jax_spread
import recipe
from jax_timing import Array, Tree, serve_compiled


def simulate(carry: Tree) -> tuple[Tree, Array]:
    # Observations and rewards are carried to the output, so XLA must compute and store them at every step. As in
    # shoal, each step overwrites the last one's.
    def step(carry: Tree, _: None) -> tuple[Tree, None]:
        key, _, state, _, ends = carry
        key, action_key, step_key = jax.random.split(key, 3)
        actions = jax.random.randint(action_key, (recipe.AGENTS, len(ends)), 0, recipe.CHOICES)
        return (key, *jax_spread.step(step_key, state, actions)), None

    carry, _ = jax.lax.scan(step, carry, length=recipe.ROLLOUT_STEPS)
    _, _, _, rewards, _ = carry
    return carry, jax_spread.stack(rewards).mean()


def start(envs: int) -> Tree:
    key, reset_key = jax.random.split(jax.random.key(0))
    observations, state = jax_spread.reset(reset_key, envs)
    return key, observations, state, {agent: jnp.zeros(envs) for agent in observations}, jnp.zeros(envs, bool)


if __name__ == "__main__":
    envs = int(sys.argv[1])
    serve_compiled(simulate, start(envs), envs * recipe.ROLLOUT_STEPS)
