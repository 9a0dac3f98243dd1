# Two stalkers and three zealots learn to beat their scripted mirror image. configs/smax/ has other scenarios.
env:
  name: smax
  scenario: 2s3z
num_envs: 64
train:
  rollout_steps: 32
  env_steps: 1M
policies:
  agent:
    activation: relu
    normalize_observations: false
    epochs: 2
    minibatches: 8
    gae_lambda: 0.9
    entropy_weight: [[0, 0.01], [100%, 0]]
    learning_rate: [[0, 0.003], [100%, 0]]
