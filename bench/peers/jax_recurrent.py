"""The layers of JaxMARL's recurrent networks."""

import jax
import jax.numpy as jnp
from jax_timing import Array, Tree

orthogonal = jax.nn.initializers.orthogonal


def new_dense(key: Array, shape: tuple[int, int], gain: float) -> Tree:
    return orthogonal(gain)(key, shape), jnp.zeros(shape[1])


def dense(layer: Tree, x: Array) -> Array:
    return x @ layer[0] + layer[1]


def new_gru(key: Array, width: int) -> Tree:
    input_key, *keys = jax.random.split(key, 4)
    return {
        "gates": (jax.nn.initializers.lecun_normal()(input_key, (width, 3 * width)), jnp.zeros(3 * width)),
        "recurrent": (jnp.hstack([orthogonal()(each, (width, width)) for each in keys]), jnp.zeros(width)),
    }


def run_gru(gru: Tree, hidden: Array, inputs: Array, dead: Array) -> tuple[Array, Array]:
    """Takes [step, ...], and returns the last hidden state and every step's. Death clears it."""

    def cell(hidden: Array, step: Tree) -> tuple[Array, Array]:
        gates, dead = step
        hidden = jnp.where(dead[..., None], 0, hidden)
        x_r, x_z, x_n = jnp.split(gates, 3, axis=-1)
        h_r, h_z, h_n = jnp.split(hidden @ gru["recurrent"][0], 3, axis=-1)
        candidate = jnp.tanh(x_n + jax.nn.sigmoid(x_r + h_r) * (h_n + gru["recurrent"][1]))
        hidden = candidate + jax.nn.sigmoid(x_z + h_z) * (hidden - candidate)
        return hidden, hidden

    last, features = jax.lax.scan(cell, hidden, (dense(gru["gates"], inputs), dead))
    return last, features
