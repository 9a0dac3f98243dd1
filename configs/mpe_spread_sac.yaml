# Spread by SAC, in its form for discrete actions. Random play scores -26.6.
env:
  name: mpe_spread
num_envs: 16
train:
  rollout_steps: 25
  env_steps: 2M
policies:
  agent:
    algorithm: sac
    gamma: 0.8
    n_step: 3
    replay_size: 150k
    updates: 6
    tau: 0.02
    batch_size: 512
    learning_rate: [[0, 0.003], [100%, 0]]
