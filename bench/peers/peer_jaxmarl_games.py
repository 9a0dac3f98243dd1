"""peer_jaxmarl_games.py NAME TASK ENVS: JaxMARL's SMAX, Overcooked or Hanabi under random legal actions."""

import sys
from functools import partial

import jax
import jax.numpy as jnp
from jax_games import Games, make
from jax_timing import Array, Tree, serve_compiled

STEPS = 32


def simulate(games: Games, carry: Tree) -> tuple[Tree, Array]:
    # The view and the rewards are carried to the output, so XLA must compute and store them at every step.
    def step(carry: Tree, _: None) -> tuple[Tree, None]:
        key, view, state, _ = carry
        key, action_key, step_key = jax.random.split(key, 3)
        legal_before = view.masks.cumsum(axis=-1)
        draws = jax.random.uniform(action_key, (*view.masks.shape[:2], 1))
        actions = (legal_before > draws * legal_before[..., -1:]).argmax(axis=-1)
        return (key, *games.step(step_key, state, actions)[:3]), None

    carry, _ = jax.lax.scan(step, carry, length=STEPS)
    return carry, carry[-1].mean()


if __name__ == "__main__":
    games = make(sys.argv[1], sys.argv[2], int(sys.argv[3]))
    key, reset_key = jax.random.split(jax.random.key(0))
    serve_compiled(partial(simulate, games), (key, *games.reset(reset_key), jnp.zeros(games.envs)), games.envs * STEPS)
