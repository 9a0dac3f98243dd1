# JaxMARL's stock recurrent MAPPO recipe on 2s3z, as a workload to compare speeds on. configs/smax.yaml learns far sooner.
env:
  name: smax
  scenario: 2s3z
num_envs: 128
train:
  rollout_steps: 128
  env_steps: 10M
policies:
  agent:
    algorithm: mappo
    network: [{dense: 128}, {gru: 128}, {dense: 128}]
    activation: relu
    state_only_critic: true
    normalize_observations: false
    normalize_values: false
    epochs: 4
    minibatches: 4
    learning_rate: [[0, 0.002], [100%, 0]]
    gamma: 0.99
    gae_lambda: 0.95
    clip: 0.2
    value_clip: 0.2
    entropy_weight: 0
    value_weight: 0.5
    max_gradient_norm: 0.25
    separate_gradient_clips: true
