"""The formulas that JaxMARL's PPO recipes have in common."""

import jax
import jax.numpy as jnp
import recipe
from jax_timing import Array, Tree


def chosen(log_policy: Array, actions: Array) -> Array:
    return jnp.take_along_axis(log_policy, actions[..., None], axis=-1)[..., 0]


def standardized(advantages: Array) -> Array:
    return (advantages - advantages.mean()) / (advantages.std() + 1e-8)


def clipped_gain(log_ratio: Array, advantages: Array) -> Array:
    ratio = jnp.exp(log_ratio)
    return jnp.minimum(ratio * advantages, ratio.clip(1 - recipe.CLIP, 1 + recipe.CLIP) * advantages)


def estimate_advantages(rewards: Array, ends: Array, values: Array, last_values: Array) -> Array:
    """Takes [step, row]. As in JaxMARL's recipe, nothing is bootstrapped at the time limit."""

    def back(later: Tree, now: Tree) -> tuple[Tree, Array]:
        (next_advantage, next_value), (reward, end, estimate) = later, now
        advantage = reward - estimate + recipe.GAMMA * ~end * (next_value + recipe.GAE_LAMBDA * next_advantage)
        return (advantage, estimate), advantage

    return jax.lax.scan(back, (jnp.zeros_like(last_values), last_values), (rewards, ends, values), reverse=True)[1]
