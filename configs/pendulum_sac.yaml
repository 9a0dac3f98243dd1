# The pendulum by soft actor-critic.
env:
  name: pendulum
num_envs: 16
train:
  rollout_steps: 4
  env_steps: 60k
policies:
  agent:
    algorithm: sac
    gamma: 0.98
    n_step: 3
    updates: 12
    tau: 0.02
    warmup_steps: 3200
    learning_rate: 0.002
