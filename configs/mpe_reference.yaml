# Each agent learns to tell the other its goal. Compare env.mute=true.
env:
  name: mpe_reference
num_envs: 128
train:
  rollout_steps: 25
  env_steps: 4M
policies:
  agent:
    algorithm: mappo
    epochs: 2
    minibatches: 8
    gamma: 0.9
    gae_lambda: 0.8
    value_weight: 0.1
    learning_rate: [[0, 0.003], [100%, 0]]
