# Two players learn Hanabi in self-play. A return is the score, out of 25.
env:
  name: hanabi
  num_agents: 2
num_envs: 256
train:
  rollout_steps: 32
  env_steps: 10M
policies:
  agent:
    hidden: [128, 128]
    activation: relu
    shared_layers: true
    normalize_observations: false
    epochs: 1
    minibatches: 4
    gamma: 0.98
    gae_lambda: 0.8
    value_weight: 0.25
    entropy_weight: [[0, 0.02], [100%, 0]]
    learning_rate: [[0, 0.002], [100%, 0]]
