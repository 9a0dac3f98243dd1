"""PPO in a PyTorch loop of your own, on shoal's arrays: torch_ppo.py [CONFIG]

It takes any environment with one group, one discrete head and no agents that leave. On a GPU, the loop's data stays
there.
"""

import sys

import shoal
import torch
from torch import nn
from torch.distributions import Categorical

ITERATIONS, STEPS, EPOCHS, MINIBATCHES = 60, 32, 4, 4
GAMMA, LAMBDA, CLIP, LEARNING_RATE = 0.98, 0.9, 0.2, 2e-3
REWARD_SCALE = 0.1  # keeps the critic's targets small


def mlp(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, 64), nn.Tanh(), nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, outputs))


class Learner:
    def __init__(self, batch: shoal.Batch) -> None:
        (group,) = batch.spec.groups.values()
        self.batch = batch
        self.actor = mlp(group.observation_size, group.actions.choices[0]).to(batch.device)
        self.critic = mlp(group.observation_size, 1).to(batch.device)
        self.optimizer = torch.optim.Adam([*self.actor.parameters(), *self.critic.parameters()], LEARNING_RATE)

        # The batch's own memory, shared once: each step overwrites it.
        self.observations = torch.from_dlpack(batch.observations())  # [env, agent, observation size]
        self.final_observations = torch.from_dlpack(batch.final_observations())
        self.actions = torch.from_dlpack(batch.actions())  # [env, agent, 1]
        self.rewards = torch.from_dlpack(batch.rewards())  # [env, agent]
        self.endings = torch.from_dlpack(batch.endings())

        self.returns = torch.zeros_like(self.rewards)
        self.latest_returns = torch.zeros_like(self.rewards)  # of each agent's last whole episode

    def value(self, observations: torch.Tensor) -> torch.Tensor:
        return self.critic(observations)[..., 0]

    def step(self) -> tuple[torch.Tensor, ...]:
        seen = self.observations.clone()
        policy = Categorical(logits=self.actor(seen), validate_args=False)
        chosen = policy.sample()
        self.actions[..., 0] = chosen
        self.batch.step()

        ended = self.endings != shoal.Ending.NONE
        beyond = self.value(torch.where(ended[..., None], self.final_observations, self.observations))
        target = REWARD_SCALE * self.rewards + GAMMA * beyond * (self.endings != shoal.Ending.TERMINATED)
        self.returns += self.rewards
        self.latest_returns = torch.where(ended, self.returns, self.latest_returns)
        self.returns *= ~ended
        return seen, chosen, policy.log_prob(chosen), self.value(seen), target, ended

    def collect(self) -> list[torch.Tensor]:
        steps = [self.step() for _ in range(STEPS)]
        seen, chosen, log_probs, values, targets, ended = (torch.stack(part) for part in zip(*steps, strict=True))
        advantages = targets - values  # [step, env, agent]
        for step in reversed(range(STEPS - 1)):
            advantages[step] += GAMMA * LAMBDA * advantages[step + 1] * ~ended[step]
        scaled = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        return [part.flatten(0, 2) for part in (seen, chosen, log_probs, scaled, values + advantages)]

    def learn(self, rollout: list[torch.Tensor]) -> None:
        for rows in torch.randperm(len(rollout[0]), device=self.batch.device).chunk(MINIBATCHES):
            seen, chosen, log_probs, advantages, targets = (part[rows] for part in rollout)
            ratio = (Categorical(logits=self.actor(seen), validate_args=False).log_prob(chosen) - log_probs).exp()
            gain = torch.min(ratio * advantages, ratio.clamp(1 - CLIP, 1 + CLIP) * advantages)
            self.optimizer.zero_grad()
            ((self.value(seen) - targets).square().mean() - gain.mean()).backward()
            self.optimizer.step()


def main(config: str = "cartpole") -> None:
    torch.manual_seed(0)
    learner = Learner(shoal.Batch(config, {"num_envs": 64, "device": "auto" if torch.cuda.is_available() else "cpu"}))
    for iteration in range(1, ITERATIONS + 1):
        learner.optimizer.param_groups[0]["lr"] = LEARNING_RATE * (1 - (iteration - 1) / ITERATIONS)
        with torch.no_grad():
            rollout = learner.collect()
        for _ in range(EPOCHS):
            learner.learn(rollout)
        if iteration % 10 == 0:
            print(f"iteration {iteration}: return {learner.latest_returns.mean():.1f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
