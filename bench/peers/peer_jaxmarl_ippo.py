"""peer_jaxmarl_ippo.py ENVS ROLLOUT_STEPS: stock IPPO on JaxMARL's spread, with a whole iteration compiled as one."""

import math
import sys
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import jax
import jax.numpy as jnp
import jax_spread
import optax
import recipe
from jax_ppo import chosen, clipped_gain, estimate_advantages, standardized
from jax_timing import Array, Tree, serve_compiled


class Samples(NamedTuple):
    observations: Array
    actions: Array
    log_probabilities: Array
    advantages: Array
    targets: Array


def new_net(key: Array, widths: tuple[int, ...], last_gain: float) -> Tree:
    gains = [math.sqrt(2)] * (len(widths) - 2) + [last_gain]
    layers = zip(jax.random.split(key, len(gains)), gains, pairwise(widths), strict=True)
    return [(jax.nn.initializers.orthogonal(gain)(key, shape), jnp.zeros(shape[1])) for key, gain, shape in layers]


def forward(net: Tree, inputs: Array) -> Array:
    for weights, biases in net[:-1]:
        inputs = jnp.tanh(inputs @ weights + biases)
    weights, biases = net[-1]
    return inputs @ weights + biases


def policy(nets: Tree, observations: Array) -> Array:
    return jax.nn.log_softmax(forward(nets["actor"], observations))


def value(nets: Tree, observations: Array) -> Array:
    return forward(nets["critic"], observations)[:, 0]


def rows(by_agent: Tree) -> Array:
    """[agent * env, ...], so that one product serves all agents."""
    return jax.lax.collapse(jax_spread.stack(by_agent), 0, 2)


def loss(nets: Tree, samples: Samples) -> Array:
    log_policy = policy(nets, samples.observations)
    gain = clipped_gain(chosen(log_policy, samples.actions) - samples.log_probabilities, samples.advantages)
    entropy = -(jnp.exp(log_policy) * log_policy).sum(axis=1)
    value_loss = 0.5 * (value(nets, samples.observations) - samples.targets) ** 2
    return (recipe.VALUE_WEIGHT * value_loss - gain - recipe.ENTROPY_WEIGHT * entropy).mean()


@dataclass(frozen=True)
class Ippo:
    envs: int
    steps: int

    def optimizer(self) -> Tree:
        updates = math.ceil(recipe.ENV_STEPS / (self.envs * self.steps)) * recipe.EPOCHS * recipe.MINIBATCHES
        rate = optax.linear_schedule(recipe.LEARNING_RATE, 0, updates)
        adam = optax.adam(rate, eps=recipe.ADAM_EPSILON)
        return optax.chain(optax.clip_by_global_norm(recipe.MAX_GRADIENT_NORM), adam)

    def start(self) -> Tree:
        key, actor_key, critic_key, reset_key = jax.random.split(jax.random.key(0), 4)
        nets = {"actor": new_net(actor_key, recipe.ACTOR, 0.01), "critic": new_net(critic_key, recipe.CRITIC, 1)}
        observations, state = jax_spread.reset(reset_key, self.envs)
        return key, (nets, self.optimizer().init(nets)), (rows(observations), state)

    def collect(self, key: Array, nets: Tree, world: Tree) -> tuple[Tree, Samples]:
        def act(world: Tree, key: Array) -> tuple[Tree, Tree]:
            seen, state = world
            action_key, step_key = jax.random.split(key)
            log_policy = policy(nets, seen)
            actions = jax.random.categorical(action_key, log_policy)
            observations, state, rewards, ends = jax_spread.step(step_key, state, actions.reshape(recipe.AGENTS, -1))
            choice = seen, actions, chosen(log_policy, actions)
            outcome = rows(rewards), jnp.tile(ends, recipe.AGENTS), value(nets, seen)
            return (rows(observations), state), (choice, outcome)

        world, (choices, (rewards, ends, values)) = jax.lax.scan(act, world, jax.random.split(key, self.steps))
        advantages = estimate_advantages(rewards, ends, values, value(nets, world[0]))
        fields = *choices, standardized(advantages), advantages + values
        return world, Samples(*(jax.lax.collapse(field, 0, 2) for field in fields))

    def learn(self, key: Array, learner: Tree, samples: Samples) -> tuple[Tree, Array]:
        def update(learner: Tree, minibatch: Samples) -> tuple[Tree, Array]:
            nets, moments = learner
            amount, gradient = jax.value_and_grad(loss)(nets, minibatch)
            change, moments = self.optimizer().update(gradient, moments)
            return (optax.apply_updates(nets, change), moments), amount

        def epoch(learner: Tree, key: Array) -> Tree:
            order = jax.random.permutation(key, len(samples.actions)).reshape(recipe.MINIBATCHES, -1)
            return jax.lax.scan(update, learner, Samples(*(field[order] for field in samples)))

        learner, losses = jax.lax.scan(epoch, learner, jax.random.split(key, recipe.EPOCHS))
        return learner, losses.mean()

    def iterate(self, carry: Tree) -> tuple[Tree, Array]:
        key, learner, world = carry
        key, collect_key, learn_key = jax.random.split(key, 3)
        world, samples = self.collect(collect_key, learner[0], world)
        learner, mean_loss = self.learn(learn_key, learner, samples)
        return (key, learner, world), mean_loss


if __name__ == "__main__":
    ippo = Ippo(int(sys.argv[1]), int(sys.argv[2]))
    serve_compiled(ippo.iterate, ippo.start(), ippo.envs * ippo.steps)
