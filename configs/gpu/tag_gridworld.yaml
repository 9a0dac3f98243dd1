# Three taggers corner one runner, on a whole card.
env:
  name: tag_gridworld
  num_taggers: 3
  grid_length: 10
  episode_length: 50
  random_starts: true
num_envs: 32768
train:
  rollout_steps: 32
  env_steps: 500M
policies:
  tagger: &ppo
    epochs: 2
    minibatches: 8
    gamma: 0.95
    gae_lambda: 0.9
    learning_rate: [[0, 0.003], [100%, 0]]
  runner: *ppo
