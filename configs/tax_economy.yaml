# Workers first learn how to respond to any tax schedule. Then a planner learns to set one, while they go on adapting.
env:
  name: tax_economy
num_envs: 256
train:
  rollout_steps: 4
policies:
  worker:
    hidden: [32, 32]
    epochs: 1
    minibatches: 8
    learning_rate: [[0, 0.003], [100%, 0]]
  planner:  # it learns slowly, so that the workers keep up
    hidden: [32, 32]
    epochs: 2
    minibatches: 2
    initial_std: 0.2
    learning_rate: [[0, 0.0003], [100%, 0]]
stages:
  - name: workers
    env_steps: 500k
    policies.planner.mode: random
  - name: both
    env_steps: 1M
