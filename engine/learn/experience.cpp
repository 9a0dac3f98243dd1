#include "learn/experience.h"

namespace shoal::learn {

Experience::Experience(const sim::Shard& shard, int team, const config::PolicySettings& policy, const Model* model)
    : shard_(shard), team_(team) {
  kernels::Backend& backend = shard.backend();
  const sim::TeamArrays& arrays = shard.teams()[team];
  const std::size_t samples = policy.learns() ? arrays.rewards.size() : 0;
  running_ = {backend, arrays.rows};
  log_probs_ = {backend, samples};
  values_ = {backend, policy.learns() ? arrays.active.size() : 0};
  samples_ = {backend, samples};
  rollout_ = {.frames = arrays.frames,
              .rows = static_cast<int>(arrays.rows),
              .agents = arrays.team.agents,
              .observation_size = arrays.team.observation_size,
              .observations = arrays.observations.data(),
              .active = arrays.active.data(),
              .masks = arrays.masks.data(),
              .actions = arrays.actions.data(),
              .rewards = arrays.rewards.data(),
              .outcomes = arrays.outcomes.data(),
              .terminated = shard.terminated().data(),
              .truncated = shard.truncated().data(),
              .log_probs = log_probs_.data(),
              .running = running_.data(),
              .values = values_.data(),
              .samples = samples_.data()};
  scans_ = backend.make_rollout_kernels(backend, rollout_.rows, policy.learns() ? arrays.frames.steps : 0,
                                        policy.learns() ? rollout_.observation_size : 0);
  if (model == nullptr) return;
  network_ =
      model->make_network({.act_rows = rollout_.rows,
                           .observations = static_cast<int>(values_.size()),
                           .minibatch_size = static_cast<int>(kernels::divide_up(samples, policy.ppo.minibatches))});
}

void Experience::act(int step, const std::uint32_t* first_step) const {
  kernels::ActBatch batch = shard_.teams()[team_].act_batch(step, shard_.noise(team_, first_step, step));
  if (!network_) return shard_.backend().act_uniformly(batch);
  if (log_probs_.size() > 0) batch.log_probs = log_probs_.data() + static_cast<std::size_t>(step) * rollout_.rows;
  network_->act(batch);
}

}  // namespace shoal::learn
