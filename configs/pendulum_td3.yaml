# The same task off-policy, from far fewer steps.
env:
  name: pendulum
num_envs: 16
train:
  rollout_steps: 4
  env_steps: 100k
policies:
  agent:
    algorithm: td3
    gamma: 0.98
    updates: 16
    tau: 0.02
    warmup_steps: 3200
