#pragma once

#include "engine/algorithms/algorithm.h"

namespace shoal::engine::ddpg {

extern const Algorithm kDdpg, kTd3;

struct Settings final : LearnerSettings {
  std::unique_ptr<Learner> make_learner(const LearnerContext& context) const override;
  std::string describe(const Architecture& network) const override;
  std::int64_t steps_before_learning() const override { return warmup_steps; }

  int replay_size = 0, batch_size = 0, updates = 0;
  std::int64_t warmup_steps = 0;
  int n_step = 0;
  float tau = 0;
  Schedule critic_learning_rate, noise_std;
  float noise_theta = 1;
  int policy_delay = 1;
  float smoothing_std = 0, smoothing_clip = 0;
};

template <class D>
std::unique_ptr<Learner> make_learner_on(const LearnerContext& context, const Settings& settings);

}  // namespace shoal::engine::ddpg
