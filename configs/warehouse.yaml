# Four robots deliver requested shelves. An agent's return is its own deliveries in 500 steps.
env:
  name: warehouse
  task: tiny-4ag
num_envs: 128
train:
  rollout_steps: 64
  env_steps: 6M
policies:
  agent:
    activation: relu
    epochs: 1
    minibatches: 8
    entropy_weight: [[0, 0.01], [100%, 0]]
    learning_rate: [[0, 0.002], [100%, 0]]
