#pragma once

#include "engine/algorithms/algorithm.h"

namespace shoal::engine::ppo {

extern const Algorithm kPpo, kMappo, kA2c;

struct Settings final : LearnerSettings {
  std::unique_ptr<Learner> make_learner(const LearnerContext& context) const override;
  void add_load(const kernels::NetworkShape& shape, kernels::Frames frames, kernels::NetworkLoad& load) const override;
  std::string describe(const Architecture& network) const override;

  bool is_mappo = false;
  int epochs = 1, minibatches = 1;
  float lambda = 0;
  Schedule clip, entropy_weight, value_weight;
  float value_clip = 0;
  int bptt_steps = 0;
  bool separate_gradient_clips = false;
  bool normalize_advantages = false;
  float failures_per_success = 0;
  float magnet_weight = 0, magnet_rate = 0;
  bool bootstrap_time_limit = true;
};

template <class D>
std::unique_ptr<Learner> make_learner_on(const LearnerContext& context, const Settings& settings);

}  // namespace shoal::engine::ppo
