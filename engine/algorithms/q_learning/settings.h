#pragma once

#include "engine/algorithms/replay_plan.h"
#include "engine/algorithms/team_q_settings.h"

namespace shoal::engine::q_learning {

extern const Algorithm kIql, kVdn, kQmix;

struct Settings final : ReplaySettings, TeamQSettings {
  std::unique_ptr<Learner> make_learner(const LearnerContext& context) const override;
  std::string describe(const Architecture& network) const override;

  int target_period = 1;
};

template <class D>
std::unique_ptr<Learner> make_learner_on(const LearnerContext& context, const Settings& settings);

}  // namespace shoal::engine::q_learning
