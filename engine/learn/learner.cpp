#include "learn/learner.h"

namespace shoal::learn {

Optimizer::Optimizer(const Pupil& pupil, kernels::IndexRange parameters)
    : backend_(pupil.peers.backend),
      stages_(pupil.peers.stages),
      settings_(pupil.policy.adam),
      shape_(pupil.model.shape()),
      range_(parameters),
      parameters_(pupil.model.view().parameters + parameters.begin),
      device_schedule_(backend_, 1),
      gradient_(backend_, parameters.size() + kernels::kLossTerms),
      first_moment_(backend_, parameters.size()),
      second_moment_(backend_, parameters.size()),
      sum_gradients_(pupil.peers, static_cast<int>(gradient_.size())) {}

void Optimizer::prepare(const kernels::Schedule& schedule) {
  schedule_ = schedule;
  device_schedule_.upload(backend_, {&schedule_, 1});
}

kernels::AdamStep Optimizer::gather(int update, kernels::UpdateSums* sums,
                                    const std::function<void(int, float*)>& write) const {
  stages_.enter(kernels::kGradient);
  sum_gradients_(gradient_.data(), write);
  stages_.enter(kernels::kOptimizer);
  return {static_cast<int>(first_moment_.size()),
          parameters_,
          gradient_.data(),
          first_moment_.data(),
          second_moment_.data(),
          settings_.beta1,
          settings_.beta2,
          settings_.epsilon,
          settings_.max_gradient_norm,
          device_schedule(),
          update,
          sums};
}

void Optimizer::list(Inventory& inventory, const std::string& name) const {
  inventory.add_parameters(name + ".first_moment", first_moment_.data(), shape_, range_);
  inventory.add_parameters(name + ".second_moment", second_moment_.data(), shape_, range_);
}

InputStatistics::InputStatistics(const Pupil& pupil)
    : pupil_(pupil),
      size_(pupil.model.shape().observation_size + pupil.model.shape().state_size),
      sums_(pupil.peers.backend, size_),
      sum_shards_(pupil.peers, size_) {}

void InputStatistics::update() const {
  const kernels::NetworkShape& shape = pupil_.model.shape();
  if (!shape.normalize_observations) return;
  pupil_.peers.stages.enter(kernels::kOtherWork);
  const kernels::Normalizer normalizer = pupil_.model.view().normalizer;
  sum_shards_(sums_.data(), [&](int index, kernels::ShiftedSums* part) {
    const Experience& shard = pupil_.shards[index];
    const kernels::RolloutView& rollout = shard.rollout();
    const int observed = shape.observation_size;
    shard.scans().sum_observations(
        {rollout.sample_count(), observed, rollout.observations, shard.agents_leave() ? rollout.active : nullptr},
        normalizer.mean, part);
    if (shape.state_size == 0) return;
    shard.scans().sum_observations({rollout.sample_count() / rollout.agents, shape.state_size, rollout.states, nullptr},
                                   normalizer.mean + observed, part + observed);
  });
  pupil_.shards.front().scans().update_normalizer({size_, sums_.data(), pupil_.model.moments(), normalizer});
}

}  // namespace shoal::learn
