# Self-play towards an equilibrium of Leduc poker. The critic sees both cards, which takes the luck out of advantages.
# Those are left in chips, so the entropy weight is a temperature in chips, and the magnet damps the cycles around it.
env:
  name: leduc_poker
num_envs: 1024
train:
  rollout_steps: 16
  env_steps: 120M
policies:
  agent:
    algorithm: mappo
    activation: relu
    epochs: 1
    minibatches: 16
    gamma: 1
    gae_lambda: 0.5
    normalize_advantages: false
    entropy_weight: [[0, 0.5], [20%, 0.3], [100%, 0.16]]
    magnet_weight: 1
    magnet_rate: 0.0015
    learning_rate: [[0, 0.003], [100%, 0]]
