# Three slow adversaries chase one quick agent. Each touch pays every adversary 10.
env:
  name: mpe_tag
num_envs: 128
train:
  rollout_steps: 25
  env_steps: 2M
policies:
  adversary: &ppo
    epochs: 2
    minibatches: 8
    gamma: 0.9
    gae_lambda: 0.8
    value_weight: 0.1
    normalize_values: true
    learning_rate: [[0, 0.003], [100%, 0]]
  agent: *ppo
