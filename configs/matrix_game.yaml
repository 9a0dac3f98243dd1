# The climbing game. Its best cell, 11, lies between two penalties of -30, so independent learners settle for less.
env:
  name: matrix_game
  game: climbing
num_envs: 64
train:
  rollout_steps: 4
  env_steps: 50k
policies:
  agent:
    hidden: [16]
