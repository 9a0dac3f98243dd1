# Three marines a side.
env:
  name: smax
  scenario: 3m
num_envs: 256
train:
  rollout_steps: 32
  env_steps: 8M
policies:
  agent:
    activation: relu
    normalize_observations: false
    epochs: 1
    minibatches: 8
    gae_lambda: 0.95
    entropy_weight: [[0, 0.03], [100%, 0]]
    learning_rate: [[0, 0.003], [100%, 0]]
