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
  check: start
  accept_changed_env: ~
policies:
  agent:
    groups: [agent]
    mode: train
    load: ~
    load_policy: ~
    algorithm: mappo
    hidden: ~
    gru_size: ~
    network: [{dense: 8}, layer_norm, {gru: 8}]
    critic_network: [{dense: 16}, elu]
    activation: gelu
    normalize_observations: true
    agent_id: false
    central_critic: true
    normalize_values: true
    shared_layers: false
    gamma: 0.99
    learning_rate: 0.001
    adam_beta1: 0.9
    adam_beta2: 0.999
    adam_epsilon: 1.0e-05
    max_gradient_norm: 0.5
    epochs: 2
    minibatches: 2
    clip: 0.2
    gae_lambda: 0.95
    entropy_weight: 0
    value_weight: 0.5
    normalize_advantages: true
    initial_std: 0.5
    failures_per_success: 0
    bootstrap_time_limit: true
