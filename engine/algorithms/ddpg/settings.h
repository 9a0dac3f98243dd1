#pragma once

#include "engine/algorithms/actor_critic_settings.h"

namespace shoal::engine::ddpg {

extern const Algorithm kDdpg, kTd3, kMaddpg;

struct Settings final : ActorCriticSettings {
  std::unique_ptr<Learner> make_learner(const LearnerContext& context) const override;
  std::string describe(const Architecture& network) const override;

  Schedule noise_std = {{{0, 0}}};  // choices are sampled, and need none
  float noise_theta = 1;
  int policy_delay = 1;
  float smoothing_std = 0, smoothing_clip = 0;
};

template <class D>
std::unique_ptr<Learner> make_learner_on(const LearnerContext& context, const Settings& settings);

}  // namespace shoal::engine::ddpg
