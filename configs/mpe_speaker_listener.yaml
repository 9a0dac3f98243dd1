# The speaker learns a word for each landmark, and the listener what they mean. Compare env.mute=true.
env:
  name: mpe_speaker_listener
num_envs: 128
train:
  rollout_steps: 25
  env_steps: 2M
policies:
  listener: &mappo
    algorithm: mappo
    epochs: 2
    minibatches: 8
    gamma: 0.9
    gae_lambda: 0.8
    value_weight: 0.1
    learning_rate: [[0, 0.003], [100%, 0]]
  speaker:  # slow to commit, or two landmarks may end up with one word
    <<: *mappo
    entropy_weight: 0.02
    learning_rate: 0.0005
