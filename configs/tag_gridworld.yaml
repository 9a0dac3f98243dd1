# Three taggers corner one runner on an 11 x 11 grid. A tag pays each tagger 10.
env:
  name: tag_gridworld
  num_taggers: 3
  grid_length: 10
  episode_length: 50
  random_starts: true
num_envs: 128
train:
  rollout_steps: 32
  env_steps: 2M
policies:
  tagger: &ppo
    epochs: 2
    minibatches: 8
    gamma: 0.95
    gae_lambda: 0.9
    # Taggers that learn at once end every episode so soon that the runner has little to learn from.
    learning_rate: [[0, 0], [30%, 0.002], [100%, 0]]
  runner:
    <<: *ppo
    learning_rate: [[0, 0.003], [100%, 0]]
