env:
  name: leduc_poker
num_envs: 1024
train:
  rollout_steps: 16
  env_steps: 20M
policies:
  agent:
    hidden: [64, 64]
    activation: relu
    normalize_observations: false
    epochs: 1
    minibatches: 4
    gamma: 1
    gae_lambda: 1
    entropy_weight: [[0, 0.2], [100%, 0.02]]
    learning_rate: [[0, 0.002], [100%, 0]]
