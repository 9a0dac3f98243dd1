# 2s3z for a whole card: 262k env steps an iteration, in minibatches of 41,000 samples, on the fused kernels.
env:
  name: smax
  scenario: 2s3z
num_envs: 8192
train:
  rollout_steps: 32
  env_steps: 30M
policies:
  agent:
    hidden: [64, 64]
    activation: relu
    normalize_observations: false
    epochs: 2
    minibatches: 32
    gae_lambda: 0.9
    entropy_weight: [[0, 0.01], [100%, 0]]
    learning_rate: [[0, 0.003], [100%, 0]]
