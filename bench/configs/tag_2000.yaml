# 2000 agents at the density of configs/tag_continuous.yaml. Nobody leaves, so the density holds.
env:
  name: tag_continuous
  num_taggers: 400
  num_runners: 1600
  grid_length: 200.0
  tagging_distance: 0.002
  max_speed: 0.5
  episode_length: 20
  runner_exits_game_after_tagged: false
  use_full_observation: false
  num_other_agents_observed: 10
  egocentric_observation: true
  random_starts: true
num_envs: 4
train:
  rollout_steps: 2
