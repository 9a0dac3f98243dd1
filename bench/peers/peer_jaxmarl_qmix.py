"""peer_jaxmarl_qmix.py: stock QMIX on JaxMARL's 2s3z, with a whole iteration compiled as one.

The constants must match bench/configs/smax_qmix.yaml. As in JaxMARL's recipe, and unlike in shoal, every rollout
starts new episodes, sequences start from a zero hidden state, and their last step serves only as a successor. The
buffer is small, since the compiled function copies it, and there is no warm-up.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax_games import Battles
from jax_ppo import chosen
from jax_recurrent import dense, new_dense, new_gru, run_gru
from jax_timing import Array, Tree, serve_compiled

ENVS, STEPS, WIDTH, MIXER_WIDTH, HYPERNET_WIDTH = 16, 128, 512, 64, 256
KEPT_ROLLOUTS, UPDATES, BATCH_SIZE, TARGET_PERIOD = 64, 8, 32, 10
LEARNING_RATE, MAX_GRADIENT_NORM, GAMMA, REWARD_SCALE, EPSILON = 5e-5, 10, 0.99, 10, 0.05


class Sequences(NamedTuple):
    """[step, env, ...]"""

    inputs: Array
    masks: Array
    states: Array
    dead: Array
    actions: Array
    rewards: Array
    ends: Array


def new_nets(key: Array, inputs: int, choices: int, agents: int, state: int) -> Tree:
    shapes = {"first": (inputs, WIDTH), "last": (WIDTH, choices)}
    mixer = {"w1_hidden": (state, HYPERNET_WIDTH), "w1": (HYPERNET_WIDTH, agents * MIXER_WIDTH)}
    mixer |= {"w2_hidden": (state, HYPERNET_WIDTH), "w2": (HYPERNET_WIDTH, MIXER_WIDTH)}
    mixer |= {"b2_hidden": (state, MIXER_WIDTH), "b2": (MIXER_WIDTH, 1), "b1": (state, MIXER_WIDTH)}
    keys = iter(jax.random.split(key, 10))
    layers = {
        name: new_dense(next(keys), shape, 1e-3 if name in mixer else 1) for name, shape in (shapes | mixer).items()
    }
    return layers | {"gru": new_gru(next(keys), WIDTH)}


def action_values(nets: Tree, hidden: Array, inputs: Array, dead: Array) -> tuple[Array, Array]:
    """Takes [step, env, agent, ...], and also returns the last hidden state."""
    hidden, features = run_gru(nets["gru"], hidden, jax.nn.relu(dense(nets["first"], inputs)), dead)
    return hidden, dense(nets["last"], features)


def mix(nets: Tree, values: Array, states: Array) -> Array:
    w1, w2, b2 = (dense(nets[name], jax.nn.relu(dense(nets[f"{name}_hidden"], states))) for name in ("w1", "w2", "b2"))
    sums = (values[..., None] * abs(w1).reshape(*values.shape, -1)).sum(-2) + dense(nets["b1"], states)
    return (jax.nn.elu(sums) * abs(w2)).sum(-1) + b2[..., 0]


def loss(nets: Tree, targets: Tree, batch: Sequences) -> Array:
    hidden = jnp.zeros((*batch.dead.shape[1:], WIDTH))
    values, target_values = (action_values(each, hidden, batch.inputs, batch.dead)[1] for each in (nets, targets))
    best = mix(targets, chosen(target_values, (values - 1e10 * ~batch.masks).argmax(-1)), batch.states)
    returns = REWARD_SCALE * batch.rewards[:-1] + GAMMA * ~batch.ends[:-1] * best[1:]
    return ((mix(nets, chosen(values, batch.actions), batch.states)[:-1] - returns) ** 2).mean()


class Qmix:
    def __init__(self) -> None:
        self.battles = Battles("2s3z", ENVS)
        self.optimizer = optax.chain(optax.clip_by_global_norm(MAX_GRADIENT_NORM), optax.adam(LEARNING_RATE))

    def start(self) -> Tree:
        key, nets_key, rollout_key = jax.random.split(jax.random.key(0), 3)
        view, _ = self.battles.reset(rollout_key)
        agents, observed = view.observations.shape[1:]
        nets = new_nets(nets_key, observed + agents, view.masks.shape[2], agents, view.global_state.shape[1])
        rollout = jax.jit(self.collect)(rollout_key, nets)
        buffer = jax.tree.map(lambda field: field.repeat(KEPT_ROLLOUTS // ENVS, axis=1), rollout)
        return key, jnp.zeros((), int), nets, nets, self.optimizer.init(nets), buffer

    def collect(self, key: Array, nets: Tree) -> Tree:
        agents = self.battles.agents

        def act(world: Tree, key: Array) -> tuple[Tree, Sequences]:
            view, state, dead, hidden = world
            explore_key, action_key, step_key = jax.random.split(key, 3)
            inputs = jnp.concatenate([view.observations, jnp.tile(jnp.eye(agents), (ENVS, 1, 1))], axis=-1)
            hidden, values = action_values(nets, hidden, inputs[None], dead[None])
            illegal = 1e10 * ~view.masks
            explores = jax.random.uniform(explore_key, dead.shape) < EPSILON
            actions = jnp.where(
                explores, jax.random.categorical(action_key, -illegal), (values[0] - illegal).argmax(-1)
            )
            after, state, rewards, ends, died = self.battles.step(step_key, state, actions)
            return (after, state, died, hidden), Sequences(
                inputs, view.masks, view.global_state, dead, actions, rewards, ends
            )

        reset_key, key = jax.random.split(key)
        world = *self.battles.reset(reset_key), jnp.zeros((ENVS, agents), bool), jnp.zeros((ENVS, agents, WIDTH))
        return jax.lax.scan(act, world, jax.random.split(key, STEPS))[1]

    def iterate(self, carry: Tree) -> tuple[Tree, Array]:
        key, iteration, nets, targets, moments, buffer = carry
        key, collect_key, learn_key = jax.random.split(key, 3)
        buffer = jax.tree.map(
            lambda kept, new: jax.lax.dynamic_update_slice_in_dim(kept, new, iteration * ENVS % KEPT_ROLLOUTS, axis=1),
            buffer,
            self.collect(collect_key, nets),
        )

        def update(learner: Tree, key: Array) -> tuple[Tree, Array]:
            nets, moments = learner
            drawn = jax.random.randint(key, (BATCH_SIZE,), 0, KEPT_ROLLOUTS)
            amount, gradient = jax.value_and_grad(loss)(
                nets, targets, Sequences(*(field[:, drawn] for field in buffer))
            )
            change, moments = self.optimizer.update(gradient, moments)
            return (optax.apply_updates(nets, change), moments), amount

        (nets, moments), losses = jax.lax.scan(update, (nets, moments), jax.random.split(learn_key, UPDATES))
        targets = optax.periodic_update(nets, targets, iteration + 1, TARGET_PERIOD)
        return (key, iteration + 1, nets, targets, moments, buffer), losses.mean()


if __name__ == "__main__":
    qmix = Qmix()
    serve_compiled(qmix.iterate, qmix.start(), ENVS * STEPS)
