# Five taggers chase a hundred runners, who each see their ten nearest, on a whole card.
env:
  name: tag_continuous
  num_taggers: 5
  num_runners: 100
  grid_length: 20
  episode_length: 200
  max_speed: 0.5
  min_acceleration: -0.1
  max_acceleration: 0.1
  num_acceleration_levels: 2
  min_turn: -0.8
  max_turn: 0.8
  num_turn_levels: 4
  tagging_distance: 0.02
  use_full_observation: false
  num_other_agents_observed: 10
  egocentric_observation: true
  random_starts: true
num_envs: 2048
train:
  rollout_steps: 32
  env_steps: 40M
policies:
  tagger: &ppo
    epochs: 2
    minibatches: 8
    gamma: 0.95
    gae_lambda: 0.9
    learning_rate: [[0, 0.003], [100%, 0]]
  runner: *ppo
