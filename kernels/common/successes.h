// Where few environments reach a goal, the rest can be thinned out, so that the few carry weight in an update.
#pragma once

#include "common/shuffle.h"

namespace shoal::kernels {

/// Whether the rules ended an episode of that environment within the rollout.
SHOAL_FN bool succeeded(const RolloutView& rollout, int env) {
  const int envs = rollout.rows / rollout.agents;
  int found = 0;
  for (int step = 0; step < rollout.frames.steps; ++step) found |= rollout.terminated[step * envs + env];
  return found != 0;
}

struct SuccessSums {
  double successes, failures;
};

struct CountSuccesses {
  using Sums = SuccessSums;
  RolloutView rollout;

  SHOAL_FN SuccessSums operator()(int row) const {
    return succeeded(rollout, row / rollout.agents) ? SuccessSums{1, 0} : SuccessSums{0, 1};
  }
};

/// Marks as inactive the rows of all but about `ratio` failed environments, drawn at random, for each that succeeded.
/// It keeps them all where none succeeded.
struct DropFailures {
  RolloutView rollout;
  std::uint8_t* active;     // the rollout's own
  const SuccessSums* sums;  // over all shards
  float ratio;
  std::uint64_t seed;
  int first_env;
  const Schedule* schedule;

  SHOAL_FN void operator()(int row) const {
    const int env = row / rollout.agents;
    if (sums->successes == 0 || succeeded(rollout, env)) return;
    const double envs = (sums->successes + sums->failures) / rollout.agents;
    const Permutation order(static_cast<int>(envs), {seed, Purpose::kThinning, 0, 0, 0, schedule->iteration});
    if (order(first_env + env) * sums->failures < ratio * sums->successes * envs) return;
    for (int step = 0; step < rollout.frames.steps; ++step) active[step * rollout.rows + row] = 0;
  }
};

}  // namespace shoal::kernels
