# Five marines against six.
env:
  name: smax
  scenario: 5m_vs_6m
num_envs: 128
train:
  rollout_steps: 32
  env_steps: 8M
policies:
  agent:
    activation: relu
    normalize_observations: false
    epochs: 1
    minibatches: 8
    gae_lambda: 0.9
    entropy_weight: [[0, 0.01], [100%, 0]]
    learning_rate: [[0, 0.003], [100%, 0]]
