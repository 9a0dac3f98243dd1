# Self-play towards an equilibrium of Kuhn's poker. Without the magnet, the two seats' strategies circle around it.
env:
  name: kuhn_poker
num_envs: 1024
train:
  rollout_steps: 16
  env_steps: 15M
policies:
  agent:
    hidden: [32, 32]
    activation: relu
    normalize_observations: false
    epochs: 1
    minibatches: 4
    gamma: 1
    gae_lambda: 1
    entropy_weight: [[0, 0.03], [100%, 0]]
    magnet_weight: 0.5
    magnet_rate: 0.02
    learning_rate: [[0, 0.002], [100%, 0]]
