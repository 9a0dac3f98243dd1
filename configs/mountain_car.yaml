# Each step costs 1 until the goal, which random play never reaches in its 200.
env:
  name: mountain_car
num_envs: 64
train:
  env_steps: 4M
policies:
  agent:
    gae_lambda: 0.98
    value_weight: 0.05
    normalize_values: true
    entropy_weight: [[0, 0.003], [50%, 0]]  # with none, a few seeds settle before they find the goal
    learning_rate: [[0, 0.002], [100%, 0]]
