# Three agents learn Spread with attention, so that their policy also plays with more: shoal eval RUN env.N=6
env:
  name: mpe_spread
num_envs: 48
train:
  rollout_steps: 25
  env_steps: 1.5M
policies:
  agent:
    network: [{attention: 32}, {dense: 64}]
    activation: relu
    epochs: 2
    minibatches: 4
    gamma: 0.95
    learning_rate: [[0, 0.002], [100%, 0]]
