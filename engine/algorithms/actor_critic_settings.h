#pragma once

#include "engine/algorithms/replay_plan.h"

namespace shoal::engine {

/// The keys of every learner with Q critics.
struct ActorCriticSettings : ReplaySettings {
  /// `name` is the algorithm's.
  void read_actor_critic_keys(const PolicyKeys& keys, const char* name);

  std::string describe(const Architecture& network) const override;

  Schedule critic_learning_rate;
  int n_step = 0;
};

}  // namespace shoal::engine
