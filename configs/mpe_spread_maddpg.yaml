# Spread by MADDPG, with continuous actions.
env:
  name: mpe_spread
  continuous_actions: true
num_envs: 16
train:
  rollout_steps: 25
  env_steps: 600k
policies:
  agent:
    algorithm: maddpg
    gamma: 0.85
    replay_size: 300k
    updates: 8
    tau: 0.02
    learning_rate: [[0, 0.002], [100%, 0]]
