"""peer_jaxmarl_mappo.py ENVS [race]: stock recurrent MAPPO on JaxMARL's 2s3z, with a whole iteration compiled as one.

The constants, with those that jax_ppo.py takes from stock IPPO, must match bench/configs/smax_mappo.yaml.
As in JaxMARL's recipe, and unlike in shoal, a hidden state is cleared by an agent's death alone, advantages are
standardised in each minibatch, and no time limit is bootstrapped.
"""

import math
import sys
import time
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from goal import Goal
from jax_games import Battles, View
from jax_ppo import chosen, clipped_gain, estimate_advantages, standardized
from jax_recurrent import dense, new_dense, new_gru, run_gru
from jax_timing import NAME, Array, Compiled, Tree, serve_compiled
from worker import reply

WIDTH, STEPS, ENV_STEPS, EPOCHS, MINIBATCHES = 128, 128, 10_000_000, 4, 4
LEARNING_RATE, ADAM_EPSILON, MAX_GRADIENT_NORM = 2e-3, 1e-5, 0.25
VALUE_CLIP, VALUE_WEIGHT = 0.2, 0.5


class Samples(NamedTuple):
    """[step, row, ...], where a row is one agent of one environment."""

    inputs: tuple[Array, Array]  # of the actor and of the critic
    masks: Array
    dead: Array
    actions: Array
    log_probabilities: Array
    values: Array
    advantages: Array = None


def new_net(key: Array, inputs: int, outputs: int, last_gain: float) -> Tree:
    keys = jax.random.split(key, 4)
    return {
        "first": new_dense(keys[0], (inputs, WIDTH), math.sqrt(2)),
        "gru": new_gru(keys[1], WIDTH),
        "second": new_dense(keys[2], (WIDTH, WIDTH), 2),
        "last": new_dense(keys[3], (WIDTH, outputs), last_gain),
    }


def unroll(net: Tree, hidden: Array, inputs: Array, dead: Array) -> tuple[Array, Array]:
    """Takes [step, row, ...], and returns the last hidden state and every step's outputs."""
    hidden, features = run_gru(net["gru"], hidden, jax.nn.relu(dense(net["first"], inputs)), dead)
    return hidden, dense(net["last"], jax.nn.relu(dense(net["second"], features)))


def log_policy(logits: Array, masks: Array) -> Array:
    return jax.nn.log_softmax(logits - 1e10 * ~masks)


def loss(nets: Tree, hidden: Tree, samples: Samples) -> Array:
    logits, values = (unroll(*own, samples.dead)[1] for own in zip(nets, hidden, samples.inputs, strict=True))
    log_ratio = chosen(log_policy(logits, samples.masks), samples.actions) - samples.log_probabilities
    gain = clipped_gain(log_ratio, standardized(samples.advantages))
    change = values[..., 0] - samples.values
    error = jnp.maximum(
        (change - samples.advantages) ** 2, (change.clip(-VALUE_CLIP, VALUE_CLIP) - samples.advantages) ** 2
    )
    return (VALUE_WEIGHT * 0.5 * error - gain).mean()


class Mappo:
    def __init__(self, envs: int) -> None:
        self.battles = Battles("2s3z", envs)
        self.rows, self.iterations = envs * self.battles.agents, ENV_STEPS // (envs * STEPS)
        adam = optax.adam(
            lambda update: LEARNING_RATE * (1 - update // (EPOCHS * MINIBATCHES) / self.iterations), eps=ADAM_EPSILON
        )
        self.optimizer = optax.chain(optax.clip_by_global_norm(MAX_GRADIENT_NORM), adam)

    def inputs(self, view: View) -> tuple[Array, Array]:
        agents = self.battles.agents
        ids = jnp.tile(jnp.eye(agents), (self.battles.envs, 1))
        return view.observations.reshape(self.rows, -1), jnp.hstack([view.global_state.repeat(agents, axis=0), ids])

    def start(self) -> Tree:
        key, actor_key, critic_key, reset_key = jax.random.split(jax.random.key(0), 4)
        view, state = self.battles.reset(reset_key)
        seen, known = self.inputs(view)
        nets = new_net(actor_key, seen.shape[1], view.masks.shape[2], 0.01), new_net(critic_key, known.shape[1], 1, 1)
        world = view, state, jnp.zeros(self.rows, bool), (jnp.zeros((self.rows, WIDTH)),) * 2
        return key, (nets, tuple(map(self.optimizer.init, nets))), world, jnp.zeros(2)

    def collect(self, key: Array, nets: Tree, world: Tree) -> tuple[Tree, Samples, Array]:
        """Also counts the episodes that ended, and those that were won."""

        def act(world: Tree, key: Array) -> tuple[Tree, Tree]:
            view, state, dead, hidden = world
            action_key, step_key = jax.random.split(key)
            inputs, masks = self.inputs(view), view.masks.reshape(self.rows, -1)
            outputs = (unroll(net, own, x[None], dead[None]) for net, own, x in zip(nets, hidden, inputs, strict=True))
            hidden, (logits, values) = zip(*outputs, strict=True)
            policy = log_policy(logits[0], masks)
            actions = jax.random.categorical(action_key, policy)
            view, state, rewards, ends, died = self.battles.step(
                step_key, state, actions.reshape(self.battles.envs, -1)
            )
            samples = Samples(inputs, masks, dead, actions, chosen(policy, actions), values[0, :, 0])
            return (view, state, died.ravel(), hidden), (samples, rewards, ends)

        world, (samples, rewards, ends) = jax.lax.scan(act, world, jax.random.split(key, STEPS))
        view, _, dead, hidden = world
        last = unroll(nets[1], hidden[1], self.inputs(view)[1][None], dead[None])[1][0, :, 0]
        row_rewards, row_ends = (each.repeat(self.battles.agents, axis=1) for each in (rewards, ends))
        advantages = estimate_advantages(row_rewards, row_ends, samples.values, last)
        counts = jnp.array([ends.sum(), (ends & (rewards >= 1)).sum()], jnp.float32)
        return world, samples._replace(advantages=advantages), counts

    def learn(self, key: Array, learner: Tree, hidden: Tree, samples: Samples) -> tuple[Tree, Array]:
        def update(learner: Tree, rows: Array) -> tuple[Tree, Array]:
            nets, moments = learner
            minibatch = jax.tree.map(lambda field: field[:, rows], samples)
            amount, gradients = jax.value_and_grad(loss)(nets, [each[rows] for each in hidden], minibatch)
            changes, moments = zip(*map(self.optimizer.update, gradients, moments), strict=True)
            return (optax.apply_updates(nets, changes), moments), amount

        orders = [jax.random.permutation(each, self.rows) for each in jax.random.split(key, EPOCHS)]
        learner, losses = jax.lax.scan(update, learner, jnp.stack(orders).reshape(EPOCHS * MINIBATCHES, -1))
        return learner, losses.mean()

    def iterate(self, carry: Tree) -> tuple[Tree, Array]:
        key, learner, world, _ = carry
        key, collect_key, learn_key = jax.random.split(key, 3)
        after, samples, counts = self.collect(collect_key, learner[0], world)
        learner, mean_loss = self.learn(learn_key, learner, world[-1], samples)
        return (key, learner, after, counts), mean_loss


def race(mappo: Mappo) -> None:
    """Replies with the time until the rollout that reached the goal was collected and learned from."""
    iterate, goal = Compiled(mappo.iterate, mappo.start()), Goal()
    reply(name=NAME, compile_seconds=iterate.compile_seconds)
    sys.stdin.readline()
    start = time.perf_counter()
    for iteration in range(1, mappo.iterations + 1):
        iterate()
        if goal.is_reached_with(*iterate.carry[-1].tolist()):
            reply(seconds=time.perf_counter() - start, env_steps=iteration * mappo.battles.envs * STEPS)
            return
    sys.exit(f"the recipe ended before it reached a win rate of {Goal.WIN_RATE}")


if __name__ == "__main__":
    mappo = Mappo(int(sys.argv[1]))
    if sys.argv[2:] == ["race"]:
        race(mappo)
    else:
        serve_compiled(mappo.iterate, mappo.start(), mappo.battles.envs * STEPS)
