# JaxMARL's stock IPPO recipe on spread, as a workload to compare speeds on. configs/mpe_spread.yaml learns far sooner.
env:
  name: mpe_spread
  N: 3
  local_ratio: 0.5
  max_cycles: 25
  continuous_actions: false
num_envs: 16
train:
  rollout_steps: 128
  env_steps: 10M
policies:
  agent:
    algorithm: ppo
    hidden: [64, 64]
    activation: tanh
    normalize_observations: false
    epochs: 4
    minibatches: 4
    learning_rate: [[0, 0.00025], [100%, 0]]
    gamma: 0.99
    gae_lambda: 0.95
    clip: 0.2
    entropy_weight: 0.01
    value_weight: 0.5
    max_gradient_norm: 0.5
