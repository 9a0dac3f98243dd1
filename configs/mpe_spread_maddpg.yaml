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
    gamma: 0.8
    replay_size: 50k
    updates: 8
    tau: 0.02
    batch_size: 512
    n_step: 2
    learning_rate: [[0, 0.006], [100%, 0]]
