# Two short-sighted players must load each food together. A team that clears the field earns 0.5 each.
env:
  name: foraging
  task: 2s-8x8-2p-2f-coop
num_envs: 256
train:
  rollout_steps: 25
  env_steps: 16M
policies:
  agent:
    activation: relu
    epochs: 1
    minibatches: 8
    gamma: 0.95
    gae_lambda: 0.9
    entropy_weight: [[0, 0.02], [100%, 0]]
    learning_rate: [[0, 0.003], [100%, 0]]
