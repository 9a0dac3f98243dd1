# Five units a side, whose types and starts are drawn for each episode.
env:
  name: smax
  scenario: smacv2_5_units
num_envs: 256
train:
  rollout_steps: 32
  env_steps: 10M
policies:
  agent:
    algorithm: mappo
    state_only_critic: true
    hidden: [128, 128]
    activation: relu
    epochs: 1
    minibatches: 8
    gae_lambda: 0.8
    entropy_weight: [[0, 0.03], [100%, 0]]
    learning_rate: [[0, 0.002], [100%, 0]]
