# Ten marines against eleven.
env:
  name: smax
  scenario: 10m_vs_11m
num_envs: 512
train:
  rollout_steps: 32
  env_steps: 5M
policies:
  agent:
    activation: relu
    normalize_observations: false
    epochs: 1
    minibatches: 8
    agent_id: true
    gamma: 0.999  # with 0.99, some seeds stall at about a third of the battles won
    gae_lambda: 0.98
    entropy_weight: [[0, 0.003], [100%, 0]]
    learning_rate: [[0, 0.002], [100%, 0]]
