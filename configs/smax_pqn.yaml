# 2s3z by PQN, with a small feed-forward network.
env:
  name: smax
  scenario: 2s3z
num_envs: 64
train:
  rollout_steps: 32
  env_steps: 1.5M
policies:
  agent:
    algorithm: pqn
    normalize_observations: false
    reward_scale: 10
    q_lambda: 0.85
    epsilon: [[0, 1], [10%, 0.02]]
    epochs: 2
    minibatches: 8
    learning_rate: [[0, 0.002], [100%, 0]]
