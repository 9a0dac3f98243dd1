# WarpDrive's training benchmark: 400 games of continuous Tag with 105 agents, who see their 10 nearest, and A2C on
# 256 x 256 networks. The other values are those of its shipped run.
env:
  name: tag_continuous
  num_taggers: 5
  num_runners: 100
  grid_length: 20
  episode_length: 500
  max_speed: 1
  min_acceleration: -0.1
  max_acceleration: 0.1
  num_acceleration_levels: 20
  min_turn: -2.356
  max_turn: 2.356
  num_turn_levels: 20
  use_full_observation: false
  num_other_agents_observed: 10
  tag_reward_for_tagger: 10
  tag_penalty_for_runner: -10
  end_of_game_reward_for_runner: 1
  tagging_distance: 0.02
num_envs: 400
train:
  rollout_steps: 250
policies:
  runner: &a2c
    algorithm: a2c
    hidden: [256, 256]
    activation: relu
    normalize_observations: false
    gamma: 0.98
    entropy_weight: 0.05
    value_weight: 1
    learning_rate: 0.005
  tagger:
    <<: *a2c
    learning_rate: 0.001
