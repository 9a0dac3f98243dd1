env:
  name: mpe_spread
  plugin: ~
  N: 2
  local_ratio: 0.5
  continuous_actions: true
  terminate_on_success: false
  max_cycles: 5
  start_states: ~
num_envs: 3
shards: auto
seed: 0
seeds: []
device: auto
threads: auto
pin_threads: false
precision: bf16
cuda_graphs: true
distributed:
  transport: auto
  timeout_seconds: 120
train:
  rollout_steps: 4
  env_steps: 1800000
  iterations: 3
  checkpoint_every: 100
  keep_checkpoints: 3
policies:
  agent:
    groups: [agent]
    mode: train
    load: ~
    load_policy: ~
    algorithm: td3
    hidden: [8]
    activation: relu
    normalize_observations: true
    agent_id: false
    twin_critics: true
    gamma: 0.99
    learning_rate: 0.001
    adam_beta1: 0.9
    adam_beta2: 0.999
    adam_epsilon: 1.0e-05
    max_gradient_norm: 0
    noise: ornstein_uhlenbeck
    replay_size: 1000000
    batch_size: 16
    updates: 2
    warmup_steps: 12
    n_step: 3
    tau: 0.005
    noise_std: 0.2
    noise_theta: 0.15
    policy_delay: 2
    smoothing_std: 0.2
    smoothing_clip: 0.5
    critic_learning_rate: ~
