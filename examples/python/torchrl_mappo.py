"""TorchRL's multi-agent PPO, learning on a shoal batch: torchrl_mappo.py [CONFIG]

It takes any environment with one group, one discrete head and no agents that leave.
"""

import sys

import shoal
import torch
from tensordict import TensorDict
from tensordict.nn import TensorDictModule
from torchrl.data import Categorical, Composite, Unbounded
from torchrl.envs import EnvBase, ExplorationType
from torchrl.modules import MultiAgentMLP, ProbabilisticActor
from torchrl.objectives import ClipPPOLoss, ValueEstimators

ENVS, ITERATIONS, STEPS, EPOCHS, MINIBATCHES = 256, 60, 25, 4, 8
GAMMA, LAMBDA, LEARNING_RATE = 0.8, 0.9, 2e-3
OBSERVATION, ACTION, REWARD = ("agents", "observation"), ("agents", "action"), ("agents", "reward")


class ShoalEnv(EnvBase):
    """A batch as TorchRL sees it. The data stays on the batch's device."""

    def __init__(self, config: str, num_envs: int) -> None:
        batch = shoal.Batch(config, {"num_envs": num_envs}, auto_reset=False)  # TorchRL resets what has ended
        super().__init__(device=batch.device, batch_size=[num_envs])
        self.batch = batch
        (self.group,) = batch.spec.groups.values()
        agents = (num_envs, len(self.group.agents))

        def per_agent(**specs: object) -> Composite:
            return Composite(agents=Composite(specs, shape=agents), shape=[num_envs], device=self.device)

        self.observation_spec = per_agent(observation=Unbounded((*agents, self.group.observation_size)))
        self.action_spec = per_agent(action=Categorical(self.group.actions.choices[0], agents))
        self.reward_spec = per_agent(reward=Unbounded((*agents, 1)))
        flags = {name: Categorical(2, (num_envs, 1), dtype=torch.bool) for name in ("done", "terminated", "truncated")}
        self.done_spec = Composite(flags, shape=[num_envs], device=self.device)

    def _set_seed(self, seed: int) -> None:
        self.batch.reseed(seed)

    def _reset(self, data: TensorDict | None) -> TensorDict:
        mask = None if data is None else data.get("_reset", None)
        self.batch.reset(None if mask is None else mask[:, 0])
        return self._observe()

    def _step(self, data: TensorDict) -> TensorDict:
        torch.from_dlpack(self.batch.actions())[..., 0] = data[ACTION]
        self.batch.step()
        terminated, truncated = copy_of(self.batch.terminated())[:, None], copy_of(self.batch.truncated())[:, None]
        ends = {"done": terminated | truncated, "terminated": terminated, "truncated": truncated}
        return self._observe().update(ends).set(REWARD, copy_of(self.batch.rewards())[..., None])

    def _observe(self) -> TensorDict:
        observations = copy_of(self.batch.observations()).flatten(2).float()
        return TensorDict(
            {"agents": TensorDict({"observation": observations}, observations.shape[:2])}, self.batch_size, self.device
        )


def copy_of(array: shoal.Array) -> torch.Tensor:
    """The next step overwrites the batch's own memory."""
    return torch.from_dlpack(array).clone()


def network(env: ShoalEnv, outputs: int, name: str, centralized: bool) -> TensorDictModule:
    agents, inputs = len(env.group.agents), env.group.observation_size
    layers = MultiAgentMLP(
        inputs, outputs, agents, centralized=centralized, share_params=True, device=env.device, depth=2, num_cells=64
    )
    return TensorDictModule(layers, [OBSERVATION], [("agents", name)])


def main(config: str = "mpe_spread") -> None:
    torch.manual_seed(0)
    env = ShoalEnv(config, ENVS)
    actor = ProbabilisticActor(
        network(env, env.group.actions.choices[0], "logits", centralized=False),
        in_keys={"logits": ("agents", "logits")},
        out_keys=[ACTION],
        distribution_class=torch.distributions.Categorical,
        default_interaction_type=ExplorationType.RANDOM,
        return_log_prob=True,
        log_prob_key=("agents", "log_prob"),
    )
    loss = ClipPPOLoss(
        actor,
        network(env, 1, "value", centralized=True),
        normalize_advantage=True,
        normalize_advantage_exclude_dims=(-2,),
    )
    ends = {name: ("agents", name) for name in ("done", "terminated")}
    loss.set_keys(
        reward=REWARD, action=ACTION, value=("agents", "value"), sample_log_prob=("agents", "log_prob"), **ends
    )
    loss.make_value_estimator(ValueEstimators.GAE, gamma=GAMMA, lmbda=LAMBDA)
    optimizer = torch.optim.Adam(loss.parameters(), LEARNING_RATE)

    for iteration in range(ITERATIONS):
        with torch.no_grad():
            data = env.rollout(STEPS, actor, break_when_any_done=False)
            for name, key in ends.items():
                data["next", key] = data["next", name][..., None].expand_as(data["next", REWARD])
            loss.value_estimator(data, params=loss.critic_network_params)
        samples = data.reshape(-1)
        for _ in range(EPOCHS):
            for rows in torch.randperm(len(samples)).chunk(MINIBATCHES):
                terms = loss(samples[rows])
                optimizer.zero_grad()
                (terms["loss_objective"] + terms["loss_critic"] + terms["loss_entropy"]).backward()
                optimizer.step()
        print(f"iteration {iteration + 1}: an agent earns {data['next', REWARD].sum(1).mean():.2f} in {STEPS} steps")


if __name__ == "__main__":
    main(*sys.argv[1:])
