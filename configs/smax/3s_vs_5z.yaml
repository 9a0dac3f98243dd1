# Three stalkers against five zealots, which are slower and have a shorter range.
env:
  name: smax
  scenario: 3s_vs_5z
num_envs: 64
train:
  rollout_steps: 32
  env_steps: 5M
policies:
  agent:
    activation: relu
    normalize_observations: false
    epochs: 1
    minibatches: 8
    gae_lambda: 0.9
    entropy_weight: [[0, 0.01], [100%, 0]]
    learning_rate: [[0, 0.003], [100%, 0]]
