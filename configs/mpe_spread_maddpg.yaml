# Spread by MADDPG, whose discrete actions learn through a Gumbel-softmax. Random play scores -26.6.
env:
  name: mpe_spread
num_envs: 16
train:
  rollout_steps: 25
  env_steps: 3M
policies:
  agent:
    algorithm: maddpg
    hidden: [96, 64]
    agent_id: true
    gamma: 0.8
    n_step: 2
    replay_size: 15k
    batch_size: 384
    updates: 12
    tau: 0.05
    learning_rate: [[0, 0.006], [100%, 0]]
