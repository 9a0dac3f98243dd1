# Keeps the pole up for all 500 steps. Random play lasts 22.
env:
  name: cartpole
num_envs: 64
train:
  env_steps: 1M
policies:
  agent:
    gamma: 0.98
    entropy_weight: 0.001
    value_weight: 0.05
    learning_rate: [[0, 0.002], [100%, 0]]
