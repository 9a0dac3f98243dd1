# Spread by QMIX. Random play scores -26.6.
env:
  name: mpe_spread
num_envs: 16
train:
  rollout_steps: 25
  env_steps: 3M
policies:
  agent:
    algorithm: qmix
    gamma: 0.85
    sequence_steps: 5
    q_lambda: 0.8
    replay_size: 30k
    updates: 8
    target_period: 3
    mixer_width: 16
    hypernet_width: 32
    learning_rate: [[0, 0.003], [100%, 0]]
