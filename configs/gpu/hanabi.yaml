# Two players for a whole card, with the network and the budget of JaxMARL's recipe. It has not been run to its end yet.
env:
  name: hanabi
  num_agents: 2
num_envs: 8192
train:
  rollout_steps: 32
  env_steps: 10000M
policies:
  agent:
    hidden: [512, 512]
    activation: relu
    normalize_observations: false
    epochs: 2
    minibatches: 8
    gamma: 0.99
    gae_lambda: 0.9
    entropy_weight: [[0, 0.02], [100%, 0]]
    learning_rate: [[0, 0.0005], [100%, 0]]
