# Two cooks serve soups in a small kitchen. Each soup is worth 20, and the shaped rewards fade out halfway.
env:
  name: overcooked
  layout: cramped_room
num_envs: 64
train:
  rollout_steps: 64
  env_steps: 2M
policies:
  agent:
    activation: relu
    epochs: 2
    minibatches: 8
    gamma: 0.98
    gae_lambda: 0.9
    entropy_weight: [[0, 0.02], [100%, 0]]
    learning_rate: [[0, 0.002], [100%, 0]]
