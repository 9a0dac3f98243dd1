# Each step costs 1 until the tip is up. Random play nearly always runs out the 500.
env:
  name: acrobot
num_envs: 64
train:
  env_steps: 1M
policies:
  agent:
    value_weight: 0.05
    entropy_weight: 0.001
    learning_rate: [[0, 0.002], [100%, 0]]
