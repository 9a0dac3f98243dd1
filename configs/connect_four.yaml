# One network plays both seats of connect four. A large entropy bonus keeps its games varied enough to learn from.
env:
  name: connect_four
num_envs: 256
train:
  rollout_steps: 32
  env_steps: 56M
policies:
  agent:
    hidden: [256, 128, 64]
    activation: relu
    shared_layers: true
    normalize_observations: false
    epochs: 1
    minibatches: 12
    gamma: 0.98
    gae_lambda: 0.3
    value_weight: 4
    entropy_weight: [[0, 0.5], [70%, 0.35], [100%, 0.1]]
    learning_rate: [[0, 0.001], [100%, 0]]
