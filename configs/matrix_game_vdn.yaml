# No sum of two agents' values fits the second table of the two-step game, so VDN settles for the safe 7.
env:
  name: matrix_game
  game: two_step
num_envs: 8
train:
  rollout_steps: 2
  env_steps: 20k
policies:
  agent:
    algorithm: vdn
    hidden: [32]
    normalize_observations: false
    epsilon: 1  # as in QMIX's paper; with less, the data change, and VDN may find the 8
    warmup_steps: 64
    replay_size: 2000
    updates: 2
    batch_size: 64
    target_period: 20
    learning_rate: [[0, 0.003], [100%, 0]]
