# JaxMARL's stock QMIX recipe on 2s3z, with Adam for RAdam, as a workload to compare speeds on. configs/smax_qmix.yaml
# learns far sooner.
env:
  name: smax
  scenario: 2s3z
num_envs: 16
train:
  rollout_steps: 128
  env_steps: 10M
policies:
  agent:
    algorithm: qmix
    hidden: [512]
    gru_size: 512
    activation: relu
    agent_id: true
    normalize_observations: false
    mixer_width: 64
    hypernet_width: 256
    replay_size: 3.2M  # 5,000 rollouts of one environment
    warmup_steps: 10k
    updates: 8
    batch_size: 32
    learning_rate: 0.00005
    max_gradient_norm: 10
    gamma: 0.99
    reward_scale: 10
    epsilon: [[0, 1], [10%, 0.05]]
    target_period: 10
    tau: 1
