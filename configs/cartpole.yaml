# Keeps the pole up for all 500 steps. Random play lasts 22.
env:
  name: cartpole
num_envs: 64
train:
  env_steps: 1M
policies:
  agent:
    normalize_values: true
    entropy_weight: 0
    learning_rate: [[0, 0.001], [100%, 0]]
