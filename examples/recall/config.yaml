# The GRU scores 1. With policies.agent.gru_size=0, it stays at 0.25.
num_envs: 256  # with fewer, one noisy update can undo a cue that was learned
env:
  name: recall
  plugin: build/recall.so  # cmake -B build -Dshoal_DIR=SHOAL/build && cmake --build build
train:
  env_steps: 200k
policies:
  agent:
    hidden: [32]
    gru_size: 32
    learning_rate: [[0, 0.003], [100%, 0]]
