# 2s3z by QMIX, with a small feed-forward network.
env:
  name: smax
  scenario: 2s3z
num_envs: 32
train:
  rollout_steps: 32
  env_steps: 2M
policies:
  agent:
    algorithm: qmix
    normalize_observations: false
    reward_scale: 10
    sequence_steps: 16
    q_lambda: 0.7
    replay_size: 250k
    batch_size: 16
    updates: 8
    mixer_width: 16
    hypernet_width: 32
    learning_rate: [[0, 0.002], [100%, 0]]
