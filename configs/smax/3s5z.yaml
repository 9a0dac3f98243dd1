# Three stalkers and five zealots a side. With a critic that sees only one agent's view, learning stalls here.
env:
  name: smax
  scenario: 3s5z
num_envs: 128
train:
  rollout_steps: 32
  env_steps: 2M
policies:
  agent:
    algorithm: mappo
    state_only_critic: true
    activation: relu
    epochs: 2
    minibatches: 8
    gae_lambda: 0.95
    entropy_weight: [[0, 0.01], [100%, 0]]
    learning_rate: [[0, 0.002], [100%, 0]]
