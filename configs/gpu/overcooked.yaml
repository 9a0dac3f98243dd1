# A long run for a whole card, with JaxMARL's convolutions. It has not been run to its end yet.
env:
  name: overcooked
  layout: cramped_room
num_envs: 2048
train:
  rollout_steps: 64
  env_steps: 100M
policies:
  agent:
    network: [{conv: {channels: 32, kernel: 5}}, {conv: 32}, {conv: 32}, {dense: 64}]
    activation: relu
    shared_layers: true
    epochs: 2
    minibatches: 16
    gamma: 0.98
    gae_lambda: 0.9
    entropy_weight: [[0, 0.02], [100%, 0]]
    learning_rate: [[0, 0.001], [100%, 0]]
