name: tag_gridworld_with_reset_pool
env: {num_taggers: 2, episode_length: 20, seed: 1}
trainer: {num_envs: 4, num_gpus: 2, train_batch_size: 40, num_episodes: 10, seed: 3, neg_pos_env_ratio: 2}
policy:
  shared:
    to_train: True
    algorithm: PPO
    gamma: 0.9
    vf_loss_coeff: [[0, 1], [50, 0.5]]
    entropy_coeff: 0.1
    clip_grad_norm: True
    max_grad_norm: 1
    normalize_return: True
    model: {type: fully_connected, fc_dims: [8], model_ckpt_filepath: ""}
saving: {basedir: runs, model_params_save_freq: 2}
