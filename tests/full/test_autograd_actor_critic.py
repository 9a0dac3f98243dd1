"""Whole iterations of SAC, MASAC and MADDPG, repeated in PyTorch from their papers' formulas."""

import math

import pytest
import replaying as r
import torch
from torch.nn import functional

DRAWS, TAU = 6, 0.2
SPREAD = {"name": "mpe_spread", "max_cycles": r.LIMIT}
ADVERSARY = {"name": "mpe_adversary", "max_cycles": r.LIMIT}
SMOOTH = {"continuous_actions": True}
SAC, MADDPG = {"algorithm": "sac"}, {"algorithm": "maddpg"}
CENTRAL = {"central_critic": True}
CASES = {  # the environment, the learner's keys, and each group's number of agents and choices
    "sac": (SPREAD | SMOOTH, SAC, {"agent": (3, [])}),
    "discrete_sac": (r.SMAX, SAC, {"agent": (3, [8])}),
    "masac": (SPREAD | SMOOTH, SAC | CENTRAL, {"agent": (3, [])}),
    "discrete_masac": (r.SMAX, SAC | CENTRAL, {"agent": (3, [8])}),
    "matd3": (SPREAD | SMOOTH, MADDPG | {"twin_critics": True, "smoothing_std": 0.2}, {"agent": (3, [])}),
    "maddpg": (ADVERSARY | SMOOTH, MADDPG, {"adversary": (1, []), "agent": (2, [])}),
    "masked_maddpg": (r.SMAX, MADDPG, {"agent": (3, [8])}),
    "discrete_maddpg": (ADVERSARY, MADDPG, {"adversary": (1, [5]), "agent": (2, [5])}),
}


def mlp(weights, net, inputs):
    return r.linear(weights, f"{net}.1", r.linear(weights, f"{net}.0", inputs).relu())


def one_hot(choices, count):
    return functional.one_hot(choices.long(), count).double()


class Twin:
    def __init__(self, weights, keys, group, spaces, everyone):
        self.weights, self.target = weights, r.copied(weights)
        self.keys, self.group, self.everyone = keys, group, everyone
        self.agents, self.choices = spaces
        self.is_soft = keys["algorithm"] == "sac"
        self.is_central = keys.get("central_critic", not self.is_soft)
        self.critics = [net for net in ("critic", "critic2") if f"{net}.0.bias" in weights]
        self.adam = {
            net: torch.optim.Adam([w for name, w in weights.items() if name.startswith(net)], r.RATE, eps=1e-5)
            for net in ("actor", "critic")
        }
        self.history, self.updates = [], 0

    def streams(self, purpose, rows):
        return [r.Stream(purpose, self.group, row, self.updates) for row in rows]

    def noise(self, purpose, rows, kind, size):
        return torch.tensor([[kind(stream) for _ in range(size)] for stream in self.streams(purpose, rows)]).double()

    def outputs(self, weights, view, env):
        outputs = mlp(weights, "actor", r.with_ids(view.observations[env]))
        return r.masked(outputs, view, env) if self.choices else outputs

    def stored(self, time, env):
        actions = self.history[time].actions[env]
        return one_hot(actions[:, 0], self.choices[0]) if self.choices else actions

    def target_action(self, time, env, rows=None):
        outputs = self.outputs(self.target, self.history[time].after, env)
        if self.choices:
            return one_hot(outputs.argmax(1), self.choices[0])
        if not self.keys.get("smoothing_std"):
            return outputs.tanh()
        noise = self.keys["smoothing_std"] * self.noise(r.SMOOTHING, rows, r.Stream.normal, outputs.shape[1])
        return (outputs.tanh() + noise.clamp(-0.5, 0.5)).clamp(-1, 1)

    def sample(self, view, env, purpose, rows):
        """SAC's actions and entropies, and for choices their probabilities."""
        outputs = self.outputs(self.weights, view, env)
        if self.choices:
            policy = torch.distributions.Categorical(logits=outputs)
            passed = policy.probs.cumsum(1) <= self.noise(purpose, rows, r.Stream.uniform, 1)
            return one_hot(passed.sum(1), self.choices[0]), policy.entropy(), policy.probs
        mean, log_std = outputs.chunk(2, 1)
        normal = torch.distributions.Normal(mean, log_std.clamp(-5, 2).exp())
        draw = mean + normal.stddev * self.noise(purpose, rows, r.Stream.normal, mean.shape[1])
        return draw.tanh(), -(normal.log_prob(draw) - (1 - draw.tanh() ** 2).log()).sum(1), None

    def q(self, weights, view, env, own, joint):
        """[critic, agent, output]. `joint` lists each policy's actions."""
        inputs = [r.with_ids(view.observations[env])]
        if self.is_central:
            others = []
            for agent in range(self.agents):
                without = [actions.detach().clone() for actions in joint]
                without[self.group][agent] = 0
                others.append(torch.cat([actions.flatten() for actions in without]))
            inputs += [view.states[env].expand(self.agents, -1), torch.stack(others)]
        if not (self.is_soft and self.choices):
            inputs.append(own)
        return torch.stack([mlp(weights, net, torch.cat(inputs, 1)) for net in self.critics])

    def soft_value(self, q, entropy, probabilities):
        least = q.min(0).values
        expected = least[:, 0] if probabilities is None else (probabilities * least.detach()).sum(1)
        return expected + self.weights["actor.log_temperature"].detach().exp() * entropy

    def critic_loss(self, time, env, rows):
        step = self.history[time]
        with torch.no_grad():
            if self.is_soft:
                action, *policy = self.sample(step.after, env, r.SMOOTHING, rows)
                value = self.soft_value(self.q(self.target, step.after, env, action, [action]), *policy)
            else:
                joint = [twin.target_action(time, env, rows) for twin in self.everyone]
                value = self.q(self.target, step.after, env, joint[self.group], joint).min(0).values[:, 0]
            target = step.rewards[env] + r.GAMMA * value * (step.outcomes[env] != r.TERMINATED)
        joint = [twin.stored(time, env) for twin in self.everyone]
        q = self.q(self.weights, step.before, env, joint[self.group], joint)
        q = (q * joint[self.group]).sum(2) if self.is_soft and self.choices else q[..., 0]
        return ((q - target) ** 2 / 2).sum(0)

    def actor_loss(self, time, env, rows):
        view, joint = self.history[time].before, [twin.stored(time, env) for twin in self.everyone]
        if self.is_soft:
            action, entropy, probabilities = self.sample(view, env, r.ACTOR_SAMPLE, rows)
            value = self.soft_value(self.q(self.weights, view, env, action, joint), entropy, probabilities)
            wanted = 0.3 * view.masks[env].sum(1).log() if self.choices else -action.shape[1]
            return self.weights["actor.log_temperature"].exp() * (entropy.detach() - wanted) - value
        outputs, penalty = self.outputs(self.weights, view, env), 0
        action = outputs.tanh()
        if self.choices:
            soft = (outputs + self.noise(r.ACTOR_SAMPLE, rows, r.Stream.gumbel, self.choices[0])).softmax(1)
            action = one_hot(soft.argmax(1), self.choices[0]) + soft - soft.detach()
            penalty = 1e-3 * (mlp(self.weights, "actor", r.with_ids(view.observations[env])) ** 2).mean(1)
        return penalty - self.q(self.weights, view, env, action, joint)[0, :, 0]

    def draw(self):
        """Each is a step, an environment, its agents' rows of the batch, and which of the agents count."""
        for index in range(DRAWS if self.is_central else DRAWS * self.agents):
            (random,) = self.streams(r.REPLAY, [index])
            time = len(self.history) - 1 - random.below(len(self.history))
            if self.is_central:
                yield time, random.below(r.ENVS), range(index * self.agents, (index + 1) * self.agents), slice(None)
            else:
                env, agent = divmod(random.below(r.ENVS * self.agents), self.agents)
                yield time, env, [index] * self.agents, [agent]

    def learn(self):
        for _ in range(self.keys["updates"]):
            for net, loss in (("critic", self.critic_loss), ("actor", self.actor_loss)):
                self.adam[net].zero_grad()
                torch.cat([loss(*where)[counted] for *where, counted in self.draw()]).mean().backward()
                self.adam[net].step()
            r.follow(self.target, self.weights, TAU)
            self.updates += 1


@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize("case", CASES)
def test_updates_agree_with_autograd(request, build, tmp_path, case, device):
    env, keys, groups = CASES[case]
    keys = keys | {"hidden": [24], "agent_id": True, "warmup_steps": 0, "updates": 2, "n_step": 1, "tau": TAU}
    policies = {name: keys | {"batch_size": DRAWS * agents} for name, (agents, _) in groups.items()}
    r.dump_training(request, build, tmp_path, env, policies, device)
    twins = []
    for number, (name, spaces) in enumerate(groups.items()):
        twins.append(Twin(r.load_weights(tmp_path, 0, name), keys, number, spaces, twins))
    if keys["algorithm"] == "sac":
        assert twins[0].weights["actor.log_temperature"].item() == pytest.approx(math.log(0.1))
    for iteration in range(r.ITERATIONS):
        for name, twin in zip(groups, twins, strict=True):
            twin.history += r.load_steps(tmp_path, iteration, name)
        for name, twin in zip(groups, twins, strict=True):
            twin.learn()
            r.expect_same_change(tmp_path, iteration, name, twin.weights)
