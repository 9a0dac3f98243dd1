# Spread for a whole card: 1.6M env steps an iteration, in minibatches of 200,000 samples.
env:
  name: mpe_spread
num_envs: 65536
train:
  rollout_steps: 25
  env_steps: 500M
policies:
  agent:
    epochs: 1
    minibatches: 25
    gamma: 0.8
    gae_lambda: 0.7
    value_weight: 0.1
    entropy_weight: [[0, 0.03], [100%, 0.005]]
    learning_rate: [[0, 0.005], [100%, 0]]
    adam_beta1: 0.95
    adam_beta2: 0.99
