"""What the PyTorch twins of the off-policy learners share: shoal's files, and its random draws."""

import json
import math
import os
import subprocess
from types import SimpleNamespace

import torch
from safetensors.torch import load_file

ENVS, STEPS, LIMIT, ITERATIONS, SEED = 5, 6, 4, 4, 7
GAMMA, RATE = 0.9, 0.003
TERMINATED, TRUNCATED = 1, 2
REPLAY, SMOOTHING, ACTOR_SAMPLE = 8, 9, 11  # the purposes of random streams


class Stream:
    """Philox4x32-10, with the counter that a learner's draws have in the first shard."""

    def __init__(self, purpose, group, index, update):
        self.counter, self.words = [0, update, index | purpose << 24, group], []

    def bits(self):
        if not self.words:
            a, b, c, d = self.counter
            for turn in range(10):
                first, second = 0xD2511F53 * a, 0xCD9E8D57 * c
                low, high = (SEED + turn * 0x9E3779B9) % 2**32, turn * 0xBB67AE85 % 2**32
                a, b, c, d = second >> 32 ^ b ^ low, second % 2**32, first >> 32 ^ d ^ high, first % 2**32
            self.words = [a, b, c, d]
            self.counter[3] += 1 << 12
        return self.words.pop(0)

    def below(self, count):
        return self.bits() * count >> 32

    def uniform(self):
        return (self.bits() >> 8) / 2**24

    def normal(self):
        return math.sqrt(-2 * math.log(1 - self.uniform())) * math.cos(2 * math.pi * self.uniform())

    def gumbel(self):
        return -math.log(-math.log(self.uniform()))


def dump_training(request, build, folder, env, policies, device):
    common = {"gamma": GAMMA, "learning_rate": RATE, "normalize_observations": False}
    policies = {name: common | keys for name, keys in policies.items()}
    config = {"env": env, "num_envs": ENVS, "seed": SEED, "train": {"rollout_steps": STEPS}, "policies": policies}
    if device == "cuda":
        request.getfixturevalue("emulated")
    emulator = [os.environ["SHOAL_GPU_EMULATOR"]] if device == "cuda" else []
    text = json.dumps(config | {"device": device, "precision": "fp32"})
    subprocess.run([*emulator, build / "dump_training", text, str(ITERATIONS), folder], check=True)


def load_weights(folder, iteration, policy):
    return {
        name.removeprefix(f"{policy}."): tensor.double().requires_grad_()
        for name, tensor in load_file(folder / f"{iteration}.weights").items()
        if name.startswith(f"{policy}.") and name.split(".")[1] not in ("observation", "state")
    }


def expect_same_change(folder, iteration, policy, theirs):
    start, ours = (load_weights(folder, each, policy) for each in (0, iteration + 1))
    for name, value in theirs.items():
        assert (ours[name] - value).norm() < 2e-3 * (value - start[name]).norm(), (iteration, name)


def load_steps(folder, iteration, policy):
    """Each step of a rollout, with arrays of [env, agent, ...], and the view `before` and `after` it."""
    rollout = load_file(folder / f"{iteration}.{policy}.rollout")
    by_agent = {name: array.unflatten(1, (ENVS, -1)) for name, array in rollout.items()}

    def view(frames):
        seen = {name: array[frames, range(ENVS)] for name, array in by_agent.items() if len(array) > STEPS}
        states = seen["states"][:, 0] if "states" in seen else None
        masks = seen["masks"] != 0 if "masks" in seen else None
        return SimpleNamespace(
            observations=seen["observations"], active=seen["active"][..., 0] != 0, states=states, masks=masks
        )

    steps = []
    for step in range(STEPS):
        outcomes = by_agent["outcomes"][step, ..., 0]
        frames = torch.where((outcomes == TRUNCATED).any(1), STEPS + 1 + step // LIMIT, step + 1)
        rewards, actions = by_agent["rewards"][step, ..., 0], by_agent["actions"][step]
        steps.append(
            SimpleNamespace(
                before=view([step] * ENVS), after=view(frames), actions=actions, rewards=rewards, outcomes=outcomes
            )
        )
    return steps


def linear(weights, name, inputs):
    return torch.nn.functional.linear(inputs, weights[f"{name}.weight"], weights[f"{name}.bias"])


def with_ids(observations):
    return torch.cat([observations, torch.eye(len(observations))], 1)


def masked(outputs, view, env):
    return outputs if view.masks is None else outputs.masked_fill(~view.masks[env], -1e30)


def copied(weights):
    return {name: value.detach().clone() for name, value in weights.items()}


def follow(target, weights, tau):
    for name, value in weights.items():
        target[name].lerp_(value.detach(), tau)


TAG = {"name": "tag_continuous", "num_taggers": 3, "num_runners": 4, "episode_length": LIMIT, "random_starts": True}
TAG |= {"tagging_distance": 0.15, "end_of_game_reward_for_runner": 0, "egocentric_observation": True}
SMAX = {"name": "smax", "scenario": "3m", "max_steps": LIMIT - 1, "map_width": 7}
