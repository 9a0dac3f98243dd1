"""Whole iterations of training, repeated in PyTorch from the same rollouts."""

import json
import os
import subprocess

import pytest
import torch
from safetensors.torch import load_file

STEPS, LIMIT, ITERATIONS = 11, 4, 3
GAMMA, LAMBDA, CLIP, ENTROPY, VALUE, RATE = 0.9, 0.8, 0.02, 0.02, 0.7, 0.003
TERMINATED, TRUNCATED = 1, 2


def load(file):
    return {name.removeprefix("p."): tensor.double() for name, tensor in load_file(file).items()}


def linear(weights, name):
    layer = torch.nn.Linear(*reversed(weights[f"{name}.weight"].shape), dtype=torch.double)
    layer.load_state_dict({part: weights[f"{name}.{part}"] for part in ("weight", "bias")})
    return layer


class Moments:
    """Of everything seen so far."""

    def __init__(self):
        self.seen = None

    def add(self, rows):
        self.seen = rows if self.seen is None else torch.cat([self.seen, rows])

    def apply(self, values):
        if self.seen is not None:
            variance = self.seen.var(0, correction=0)
            is_flag, is_constant = ((self.seen == 0) | (self.seen == 1)).all(0), (self.seen == self.seen[0]).all(0)
            variance = torch.where(is_constant, 1, torch.where(is_flag, variance.clamp(min=1 / 5**2), variance))
            values = (values - self.seen.mean(0)) / (variance + 1e-8).sqrt()
        return values.clamp(-10, 10)


class Twin(torch.nn.Module):
    """Its parameters have the names of the file's tensors."""

    def __init__(self, weights, keys):
        super().__init__()
        self.keys = keys
        self.trunks = ["actor"] if keys.get("shared_layers") else ["actor", "critic"]
        for net in ("actor", "critic"):
            layers = torch.nn.ModuleDict({"1": linear(weights, f"{net}.1")})
            if net in self.trunks:
                layers["0"] = linear(weights, f"{net}.0")
            for kind, cell in {"gru": torch.nn.GRUCell, "lstm": torch.nn.LSTMCell}.items():
                if f"{net}.{kind}.weight_ih" in weights:
                    sizes = [weights[f"{net}.{kind}.weight_{source}"].shape[1] for source in ("ih", "hh")]
                    layer = layers[kind] = cell(*sizes, dtype=torch.double)
                    layer.load_state_dict({key: weights[f"{net}.{kind}.{key}"] for key in layer.state_dict()})
            self.add_module(net, layers)
        if "actor.log_std" in weights:
            self.actor.log_std = torch.nn.Parameter(weights["actor.log_std"].clone())
        self.adam = torch.optim.Adam(self.parameters(), RATE, eps=1e-5)
        self.observed, self.states = Moments(), Moments()
        self.memory = dict.fromkeys(self.trunks)
        self.value_scale = (0, 1)
        self.cuts = {}  # by net and step: the memory that the rollout had where a shorter sequence starts

    def step(self, net, rollout, frame, memory):
        """The features, and the memory after them."""
        inputs = [self.observed.apply(rollout["observations"][frame])]
        agents = len(inputs[0]) // 5
        if self.keys.get("agent_id"):
            inputs.append(torch.eye(agents).repeat(5, 1))
        if net == "critic" and self.keys.get("state_only_critic"):
            inputs = [torch.eye(agents).repeat(5, 1)]
        if net == "critic" and "states" in rollout:
            inputs.append(self.states.apply(rollout["states"][frame]).repeat_interleave(agents, 0))
        layers = getattr(self, net)
        hidden = layers["0"](torch.cat(inputs, 1)).tanh()
        if "lstm" in layers:
            memory = torch.stack(layers["lstm"](hidden, None if memory is None else tuple(memory)))
            return memory[0], memory
        features = layers["gru"](hidden, memory) if "gru" in layers else hidden
        return features, features

    def unroll(self, net, rollout):
        """The features of each step, the memory that the next rollout starts from, and the memory after each step."""
        memory, steps = self.memory[net], []
        for step in range(STEPS):
            steps.append(self.step(net, rollout, step, self.cuts.get((net, step), memory)))
            memory = steps[-1][1] * (rollout["outcomes"][step] == 0)
        features, memories = zip(*steps, strict=True)
        return torch.stack(features), memory.detach(), memories

    def judge(self, rollout, choices):
        outputs = self.actor["1"](self.unroll("actor", rollout)[0])
        if not choices:
            normal = torch.distributions.Normal(outputs, self.actor.log_std.exp())
            return normal.log_prob(rollout["actions"]).sum(-1), normal.entropy().sum(-1)
        if "masks" in rollout:
            outputs = outputs.masked_fill(rollout["masks"][:STEPS] == 0, -torch.inf)
        heads = [torch.distributions.Categorical(logits=logits) for logits in outputs.split(choices, -1)]
        log_prob = sum(head.log_prob(rollout["actions"][..., index]) for index, head in enumerate(heads))
        return log_prob, sum(head.entropy() for head in heads)

    @torch.no_grad()
    def advantages(self, rollout):
        def value(features):
            return self.value_scale[0] + self.value_scale[1] * self.critic["1"](features)[..., 0]

        net = self.trunks[-1]
        features, memory, memories = self.unroll(net, rollout)
        values = [*value(features), value(self.step(net, rollout, STEPS, memory)[0])]
        advantages = torch.zeros(STEPS + 1, len(values[0]), dtype=torch.double)
        for step in reversed(range(STEPS)):
            outcome = rollout["outcomes"][step, :, 0]
            final = value(self.step(net, rollout, STEPS + 1 + step // LIMIT, memories[step])[0])
            after = torch.where(outcome == TRUNCATED, final, values[step + 1]) * (outcome != TERMINATED)
            surprise = rollout["rewards"][step, :, 0] + GAMMA * after - values[step]
            advantages[step] = surprise + GAMMA * LAMBDA * (outcome == 0) * advantages[step + 1]
        return advantages[:STEPS], advantages[:STEPS] + torch.stack(values[:STEPS])

    @torch.no_grad()
    def rescale_values(self, targets):
        self.targets = torch.cat([getattr(self, "targets", targets[:0]), targets])
        (old_mean, old_spread), last = self.value_scale, self.critic["1"]
        mean, spread = self.value_scale = self.targets.mean(), self.targets.std(correction=0)
        last.weight *= old_spread / spread
        last.bias.copy_((old_mean + old_spread * last.bias - mean) / spread)

    def learn(self, rollout, choices):
        """Returns how many samples were clipped."""
        is_a2c = self.keys["algorithm"] == "a2c"
        live = rollout["active"][:STEPS, :, 0] != 0
        advantages, targets = (values[live] for values in self.advantages(rollout))
        old_log_prob = self.judge(rollout, choices)[0][live].detach()
        memory = {net: self.unroll(net, rollout)[1] for net in self.trunks}
        length = self.keys.get("bptt_steps", STEPS)
        self.cuts = {
            (net, step): self.unroll(net, rollout)[2][step - 1].detach() * (rollout["outcomes"][step - 1] == 0)
            for net in self.trunks
            for step in range(length, STEPS, length)
        }
        old_errors = -advantages
        if not is_a2c:
            advantages = (advantages - advantages.mean()) / (advantages.std(correction=0) + 1e-8)
        if self.keys["algorithm"] == "mappo":
            self.rescale_values(targets)
        targets = (targets - self.value_scale[0]) / self.value_scale[1]
        for _ in range(self.keys.get("epochs", 1)):
            log_prob, entropy = (values[live] for values in self.judge(rollout, choices))
            ratio = (log_prob - old_log_prob).exp()
            surrogate = torch.min(ratio * advantages, ratio.clamp(1 - CLIP, 1 + CLIP) * advantages)
            error = self.critic["1"](self.unroll(self.trunks[-1], rollout)[0])[..., 0][live] - targets
            if reach := self.keys.get("value_clip"):
                old = old_errors / self.value_scale[1]
                error = torch.max(error.abs(), (old + (error - old).clamp(-reach, reach)).abs())
            gain = log_prob * advantages if is_a2c else surrogate
            self.adam.zero_grad()
            (-gain - ENTROPY * entropy + VALUE * error**2 / 2).mean().backward()
            for part in self.children() if self.keys.get("separate_gradient_clips") else [self]:
                torch.nn.utils.clip_grad_norm_(part.parameters(), 0.5)
            self.adam.step()
        self.memory, self.cuts = memory, {}
        self.observed.add(rollout["observations"][:STEPS][live])
        if "states" in rollout:
            self.states.add(rollout["states"][:STEPS].flatten(0, 1))
        return int(((ratio - 1).abs() > CLIP).sum())


TAG = {"name": "tag_continuous", "num_taggers": 3, "num_runners": 4, "episode_length": LIMIT, "random_starts": True}
TAG |= {"tagging_distance": 0.15, "end_of_game_reward_for_runner": 0, "egocentric_observation": True}
GRID = {"name": "tag_gridworld", "grid_length": 3, "episode_length": LIMIT, "random_starts": True}
GAMES = {  # the environment, the group that learns, and its choices
    "exits": (TAG, "runner", [11, 11]),
    "masks": (GRID | {"num_taggers": 2, "mask_wall_moves": True}, "tagger", [5]),
    "deaths": ({"name": "smax", "scenario": "3m", "max_steps": LIMIT - 1, "map_width": 7}, "agent", [8]),
    "continuous": ({"name": "mpe_adversary", "max_cycles": LIMIT, "continuous_actions": True}, "agent", []),
}
PPO = {"algorithm": "ppo", "epochs": 4, "minibatches": 1, "clip": CLIP}
LEARNERS = {
    "ppo": PPO,
    "gru": PPO | {"gru_size": 16},
    "lstm": PPO | {"network": [{"dense": 24}, {"lstm": 16}]},
    "mappo": PPO | {"algorithm": "mappo", "agent_id": True},
    "recurrent_mappo": PPO | {"algorithm": "mappo", "gru_size": 8},
    "smax_recipe": PPO
    | {
        "algorithm": "mappo",
        "gru_size": 8,
        "state_only_critic": True,
        "bptt_steps": 4,
        "value_clip": 0.02,
        "separate_gradient_clips": True,
    },
    "shared_a2c": {"algorithm": "a2c", "shared_layers": True},
    "shared_gru": PPO | {"shared_layers": True, "gru_size": 8},
}


@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("game", GAMES)
def test_updates_agree_with_autograd(request, build, tmp_path, game, learner, device):
    env, group, choices = GAMES[game]
    keys = LEARNERS[learner] | {"groups": group, "gamma": GAMMA, "gae_lambda": LAMBDA}
    keys |= {} if "network" in keys else {"hidden": [24]}
    keys |= {"entropy_weight": ENTROPY, "value_weight": VALUE, "learning_rate": RATE}
    config = {"env": env, "num_envs": 5, "train": {"rollout_steps": STEPS}, "policies": {"p": keys}}
    config |= {"device": device, "precision": "fp32"}
    if device == "cuda":
        request.getfixturevalue("emulated")
    emulator = [os.environ["SHOAL_GPU_EMULATOR"]] if device == "cuda" else []
    subprocess.run([*emulator, build / "dump_training", json.dumps(config), str(ITERATIONS), tmp_path], check=True)

    start = load(tmp_path / "0.weights")
    twin = Twin(start, keys)
    clipped = 0
    for iteration in range(ITERATIONS):
        clipped += twin.learn(load(tmp_path / f"{iteration}.p.rollout"), choices)
        ours = load(tmp_path / f"{iteration + 1}.weights")
        for name, theirs in twin.state_dict().items():
            assert (ours[name] - theirs).norm() < 1e-3 * (theirs - start[name]).norm(), (iteration, name)
    assert clipped > 0 or keys["algorithm"] == "a2c"
