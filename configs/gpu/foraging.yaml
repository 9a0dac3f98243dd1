# The hardest standard task, for a whole card. It has not been run to its end yet.
env:
  name: foraging
  task: 15x15-3p-5f
num_envs: 8192
train:
  rollout_steps: 25
  env_steps: 500M
policies:
  agent:
    hidden: [128, 128]
    activation: relu
    epochs: 2
    minibatches: 16
    gamma: 0.95
    gae_lambda: 0.9
    entropy_weight: [[0, 0.02], [100%, 0]]
    learning_rate: [[0, 0.002], [100%, 0]]
