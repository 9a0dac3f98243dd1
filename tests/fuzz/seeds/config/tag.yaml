env:
  name: tag_continuous
  num_taggers: 1
  num_runners: 2
  is_tagger: [0, 1, 0]
  use_full_observation: No
num_envs: auto
seeds: [1, 0x2]
device: "cuda:0,1"
distributed: {transport: none, timeout_seconds: 1.5}
train: {env_steps: 2M, rollout_steps: 1_0}
policies:
  tagger: &ppo  # shared
    algorithm: mappo
    hidden: [8, 8]
    gru_size: 8
    learning_rate: [[0, 3e-3], [100%, 0]]
  prey: {<<: *ppo, groups: [runner], mode: !!str random}
!policies.tagger.clip=[[1k, 0.5]]
!threads=null
