"""Whole iterations of IQL, VDN, QMIX and PQN, repeated in PyTorch from their papers' formulas."""

import pytest
import replaying as r
import torch
from torch.nn import functional

GRID = {"name": "tag_gridworld", "grid_length": 3, "episode_length": r.LIMIT, "random_starts": True}
GAMES = {  # the environment, the group that learns, its number, and its choices
    "exits": (r.TAG, "runner", 1, [11, 11]),
    "masks": (GRID | {"num_taggers": 2, "mask_wall_moves": True}, "tagger", 0, [5]),
    "deaths": (r.SMAX, "agent", 0, [8]),
}
REPLAY = {"warmup_steps": 0, "updates": 2, "batch_size": 7, "target_period": 2}
MIXER = {"algorithm": "qmix", "mixer_width": 8, "hypernet_width": 16}
PQN = {"algorithm": "pqn", "epochs": 2, "minibatches": 1, "q_lambda": 0.7}
LEARNERS = {
    "iql": REPLAY | {"algorithm": "iql", "double_q": False},
    "recurrent_iql": REPLAY | {"algorithm": "iql", "gru_size": 8},
    "vdn": REPLAY | {"algorithm": "vdn", "sequence_steps": 3, "q_lambda": 0.6, "team_reward": "sum", "tau": 0.3},
    "qmix": REPLAY | MIXER | {"reward_scale": 3},
    "recurrent_qmix": REPLAY | MIXER | {"gru_size": 8, "sequence_steps": 3},
    "pqn": PQN,
    "recurrent_pqn": PQN | {"gru_size": 8},
}


class Twin:
    def __init__(self, weights, keys, group, choices):
        self.weights, self.target = weights, r.copied(weights)
        self.keys, self.group, self.choices = keys, group, choices
        self.length = keys.get("sequence_steps", r.STEPS if "gru_size" in keys else 1)
        self.adam = torch.optim.Adam(weights.values(), r.RATE, eps=1e-5)
        self.history, self.updates = [], 0
        self.memory = [None] * r.ENVS

    def values(self, weights, view, env, memory):
        """Each agent's action values, and its memory after them."""
        hidden = r.linear(weights, "actor.0", r.with_ids(view.observations[env]))
        if self.keys["algorithm"] == "pqn":
            norm = [weights[f"actor.layer_norm.{part}"] for part in ("weight", "bias")]
            hidden = functional.layer_norm(hidden, hidden.shape[1:], *norm)
        hidden = hidden.relu()
        if size := self.keys.get("gru_size"):
            cell = [weights[f"actor.gru.{part}"] for part in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")]
            hidden = torch.gru_cell(
                hidden, torch.zeros(len(hidden), size).double() if memory is None else memory, *cell
            )
        return r.linear(weights, "actor.1", hidden), hidden

    def pick(self, values, actions):
        return sum(head.gather(1, actions[:, [i]].long())[:, 0] for i, head in enumerate(values.split(self.choices, 1)))

    def team(self, weights, values, view, env):
        """The values of the teams that learn."""
        values = values * view.active[env]
        if self.keys["algorithm"] != "qmix":
            return values if self.keys["algorithm"] == "iql" else values.sum(0, keepdim=True)
        state = view.states[env]
        for_w1, for_w2, for_b2 = r.linear(weights, "mixer.0", state).relu().split([16, 16, 8])
        w1, w2 = r.linear(weights, "mixer.w1", for_w1).view(-1, 8), r.linear(weights, "mixer.w2", for_w2)
        hidden = functional.elu(values @ w1.abs() + r.linear(weights, "mixer.b1", state))
        return hidden @ w2.abs() + r.linear(weights, "mixer.b2", for_b2)

    def unroll(self, steps, env):
        """For each step: the value of the actions taken, and that of the best next ones."""
        memory = target_memory = steps[0].memory[env]
        for step in steps:
            values, memory = self.values(self.weights, step.before, env, memory)
            _, target_memory = self.values(self.target, step.before, env, target_memory)
            online, _ = self.values(self.weights, step.after, env, memory)
            later, _ = self.values(self.target, step.after, env, target_memory)
            judged = r.masked(online if self.keys.get("double_q", True) else later, step.after, env)
            best = torch.stack([head.argmax(1) for head in judged.split(self.choices, 1)], 1)
            yield (
                self.team(
                    self.weights,
                    self.pick(values, step.actions[env] * step.before.active[env, :, None]),
                    step.before,
                    env,
                ),
                self.team(self.target, self.pick(later, best), step.after, env).detach(),
            )
            goes_on = (step.outcomes[env] == 0)[:, None]
            memory, target_memory = memory * goes_on, target_memory * goes_on

    def of_team(self, flags):
        return flags if self.keys["algorithm"] == "iql" else flags.any(0, keepdim=True)

    def returns(self, steps, env):
        share, later, targets = self.keys.get("q_lambda", 0), None, []
        for step, (_, value) in reversed(list(zip(steps, self.unroll(steps, env), strict=True))):
            active, outcomes = step.before.active[env], step.outcomes[env]
            rewards = step.rewards[env] * active
            if self.keys["algorithm"] != "iql":
                rewards = rewards.sum() / (1 if self.keys.get("team_reward") == "sum" else active.sum().clamp(min=1))
            if later is not None:
                value = torch.where(self.of_team(outcomes == 0), (1 - share) * value + share * later, value)
            later = self.keys.get("reward_scale", 1) * rewards + r.GAMMA * value * self.of_team(
                outcomes != r.TERMINATED
            )
            targets.insert(0, later)
        return targets

    def regress(self, batch):
        errors = [
            (taken - target)[self.of_team(step.before.active[env])]
            for steps, env, targets in batch
            for step, (taken, _), target in zip(steps, self.unroll(steps, env), targets, strict=True)
        ]
        self.adam.zero_grad()
        (torch.cat(errors) ** 2 / 2).mean().backward()
        torch.nn.utils.clip_grad_norm_(self.weights.values(), 10)
        self.adam.step()

    def learn(self, rollout, iteration):
        for step in rollout:
            step.memory = list(self.memory)
            for env in range(r.ENVS):
                _, memory = self.values(self.weights, step.before, env, self.memory[env])
                self.memory[env] = memory.detach() * (step.outcomes[env] == 0)[:, None]
        self.history += rollout
        if self.keys["algorithm"] == "pqn":
            self.target = r.copied(self.weights)
            batch = [(rollout, env, self.returns(rollout, env)) for env in range(r.ENVS)]
            for _ in range(self.keys["epochs"]):
                self.regress(batch)
            return
        for _ in range(self.keys["updates"]):
            self.regress([self.draw(index) for index in range(self.keys["batch_size"])])
            self.updates += 1
        if (iteration + 1) % self.keys["target_period"] == 0:
            r.follow(self.target, self.weights, self.keys.get("tau", 1))

    def draw(self, index):
        random = r.Stream(r.REPLAY, self.group, index, self.updates)
        start = len(self.history) - self.length * (1 + random.below(len(self.history) // self.length))
        steps, env = self.history[start : start + self.length], random.below(r.ENVS)
        return steps, env, self.returns(steps, env)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("game", GAMES)
def test_updates_agree_with_autograd(request, build, tmp_path, game, learner, device):
    env, group, number, choices = GAMES[game]
    keys = LEARNERS[learner] | {"groups": group, "hidden": [24], "agent_id": True, "epsilon": 0.5}
    r.dump_training(request, build, tmp_path, env, {"p": keys}, device)
    twin = Twin(r.load_weights(tmp_path, 0, "p"), keys, number, choices)
    for iteration in range(r.ITERATIONS):
        twin.learn(r.load_steps(tmp_path, iteration, "p"), iteration)
        r.expect_same_change(tmp_path, iteration, "p", twin.weights)
