# One update on each short rollout, with layers that actor and critic share.
env:
  name: cartpole
num_envs: 64
train:
  rollout_steps: 8
  env_steps: 2M
policies:
  agent:
    algorithm: a2c
    shared_layers: true
    normalize_values: true
    gamma: 0.98
    entropy_weight: 0.001
    learning_rate: [[0, 0.002], [100%, 0]]
