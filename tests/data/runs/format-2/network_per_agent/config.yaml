env:
  name: mpe_spread
  plugin: ~
  N: 2
  local_ratio: [[0, 0], [100, 1]]
  continuous_actions: false
  terminate_on_success: false
  max_cycles:
    integers: [3, 5]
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
  rollout_steps: 5
  env_steps: 1000000
  iterations: 3
  shaping_weight: [[0, 1], [50%, 0]]
  checkpoint_every: 100
  keep_checkpoints: 3
  weights_every: 0
  check: start
  accept_changed_env: ~
policies:
  agent:
    groups: [agent]
    mode: train
    load: ~
    load_policy: ~
    network_per_agent: true
    algorithm: ppo
    hidden: [8]
    gru_size: 0
    network: ~
    critic_network: ~
    activation: tanh
    normalize_observations: true
    agent_id: false
    central_critic: false
    state_only_critic: false
    normalize_values: false
    shared_layers: false
    gamma: 0.99
    learning_rate: 0.001
    adam_beta1: 0.9
    adam_beta2: 0.999
    adam_epsilon: 1.0e-05
    max_gradient_norm: 0.5
    epochs: 1
    minibatches: 2
    clip: 0.2
    value_clip: 0
    bptt_steps: 0
    separate_gradient_clips: false
    gae_lambda: 0.95
    entropy_weight: 0.01
    value_weight: 0.5
    normalize_advantages: true
    magnet_weight: 0
    magnet_rate: 0.01
    failures_per_success: 0
    bootstrap_time_limit: true
league:
  snapshots: 0
  snapshot_every: 10
  opponents: []
  sampling: uniform
  self_play: 0
eval:
  every: 0
  episodes: 256
  greedy: false
  metric: ~
  target: ~
sweep: ~
