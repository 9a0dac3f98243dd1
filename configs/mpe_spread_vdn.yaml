# Spread by VDN. Random play scores -26.6.
env:
  name: mpe_spread
num_envs: 16
train:
  rollout_steps: 25
  env_steps: 1M
policies:
  agent:
    algorithm: vdn
    gamma: 0.85
    sequence_steps: 5
    q_lambda: 0.5
    replay_size: 150k
    updates: 4
    learning_rate: [[0, 0.003], [100%, 0]]
