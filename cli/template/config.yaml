env:
  name: "%NAME%"
  plugin: "%NAME%.so"  # beside this file
num_envs: 64
train:
  env_steps: 300k
policies:
  forager:
    gamma: 0.9
    learning_rate: [[0, 0.003], [100%, 0]]
