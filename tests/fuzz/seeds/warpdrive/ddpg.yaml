name: single_pendulum
env: {episode_length: 20, reset_pool_size: 4}
trainer: {num_envs: 4, train_batch_size: 8, n_step: 2}
policy:
  shared:
    to_train: True
    algorithm: DDPG
    tau: 0.1
    lr: {actor: [[10, 0.01], [20, 0]], critic: 0.01}
    model:
      actor: {fc_dims: [8], output_w: 2}
      critic: {fc_dims: [4]}
      model_ckpt_filepath: {actor: "", critic: ""}
sampler:
  params: {damping: [[0, 0.1], [9, 0.2]], stddev: [[0, 1], [50%, 0]], scale: [[5, 1], [30, 0.5]]}
