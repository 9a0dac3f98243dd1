%YAML 1.2
---
env: {name: pendulum, g: 9.8}
policies:
  agent:
    algorithm: td3
    noise: 'ornstein_uhlenbeck'
    critic_learning_rate:
      - [0, 1]
      - [10, .5]
    activation: >-
      tanh
