# The goal pays 100, less the fuel. Noise that keeps its direction for a while finds it.
env:
  name: mountain_car_continuous
num_envs: 32
train:
  rollout_steps: 4
  env_steps: 300k
policies:
  agent:
    algorithm: td3
    noise: ornstein_uhlenbeck
    noise_std: 0.4
    noise_theta: 0.05
    n_step: 5
    updates: 8
    tau: 0.02
    warmup_steps: 0
