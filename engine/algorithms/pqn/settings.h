#pragma once

#include "engine/algorithms/team_q_settings.h"

namespace shoal::engine::pqn {

extern const Algorithm kPqn;

struct Settings final : LearnerSettings, TeamQSettings {
  std::unique_ptr<Learner> make_learner(const LearnerContext& context) const override;
  std::string describe(const Architecture& /*network*/) const override { return describe_team(); }

  int epochs = 0, minibatches = 0;
};

template <class D>
std::unique_ptr<Learner> make_learner_on(const LearnerContext& context, const Settings& settings);

}  // namespace shoal::engine::pqn
