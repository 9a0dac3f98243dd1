env:
  name: connect_four
num_envs: 256
train:
  rollout_steps: 32
  env_steps: 20M
policies:
  agent:
    hidden: [128, 128]
    activation: relu
    shared_layers: true
    normalize_observations: false
    epochs: 1
    minibatches: 8
    gamma: 0.97
    gae_lambda: 0.7
    entropy_weight: [[0, 0.15], [100%, 0.05]]
    learning_rate: [[0, 0.002], [100%, 0]]
