# Swings up and balances. Random play scores about -1,200.
env:
  name: pendulum
num_envs: 64
train:
  env_steps: 3M
policies:
  agent:
    gamma: 0.97
    minibatches: 8
    normalize_values: true
    initial_std: 1
    entropy_weight: [[0, 0.06], [100%, 0.005]]  # with less, exploration dies before the swing-up is found
    learning_rate: [[0, 0.003], [100%, 0]]
