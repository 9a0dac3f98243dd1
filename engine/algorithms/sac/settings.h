#pragma once

#include "engine/algorithms/actor_critic_settings.h"

namespace shoal::engine::sac {

extern const Algorithm kSac;

struct Settings final : ActorCriticSettings {
  std::unique_ptr<Learner> make_learner(const LearnerContext& context) const override;

  float target_entropy = 0;
};

template <class D>
std::unique_ptr<Learner> make_learner_on(const LearnerContext& context, const Settings& settings);

}  // namespace shoal::engine::sac
