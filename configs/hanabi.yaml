# Two players learn Hanabi in self-play. A return is the score, out of 25.
# Shaped rewards start them on hints that point at playable cards, and are gone after a fifth of the run.
env:
  name: hanabi
  num_agents: 2
  shaped_hint_reward: 1
  shaped_life_cost: 1
num_envs: 256
train:
  rollout_steps: 32
  env_steps: 45M
  shaping_weight: [[0, 1], [8%, 1], [20%, 0]]
policies:
  agent:
    hidden: [128, 64]
    activation: relu
    shared_layers: true
    epochs: 1
    minibatches: 16
    gamma: 0.98
    gae_lambda: 0.3
    value_weight: 0.25
    entropy_weight: [[0, 0.04], [100%, 0.005]]
    learning_rate: [[0, 0.002], [100%, 0]]
