# The largest standard task, for a whole card. It has not been run to its end yet.
env:
  name: warehouse
  task: small-4ag
num_envs: 4096
train:
  rollout_steps: 64
  env_steps: 300M
policies:
  agent:
    hidden: [128, 128]
    activation: relu
    epochs: 2
    minibatches: 16
    entropy_weight: [[0, 0.01], [100%, 0]]
    learning_rate: [[0, 0.002], [100%, 0]]
