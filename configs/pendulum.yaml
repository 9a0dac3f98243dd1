# Swings up and balances. Random play scores about -1,200.
env:
  name: pendulum
num_envs: 64
train:
  env_steps: 3M
policies:
  agent:
    gamma: 0.95
    normalize_values: true
    learning_rate: [[0, 0.003], [100%, 0]]
