// Where few environments reach a goal, the failures can be subsampled, so that the successes weigh more in an update.
#pragma once

#include "kernels/nn/shuffle.h"

namespace shoal::engine::ppo {

struct SuccessSums {
  double successes, failures;
};

/// Counts an environment as a success if its rules ended an episode within the rollout.
struct CountSuccesses {
  const std::uint8_t* terminated;  // [step][env]
  int steps, envs;

  SHOAL_FN SuccessSums operator()(int env) const {
    int found = 0;
    for (int step = 0; step < steps; ++step) found |= terminated[step * envs + env];
    return found != 0 ? SuccessSums{1, 0} : SuccessSums{0, 1};
  }
};

/// Keeps about `ratio` failed environments, drawn at random, for each success, and marks the other failures' rows
/// inactive. It keeps every environment if none succeeded.
struct DropFailures {
  CountSuccesses count;
  int agents;
  std::uint8_t* active;     // [step][env][agent]
  const SuccessSums* sums;  // over all shards
  float ratio;
  std::uint64_t seed;
  int first_env;
  const int* iteration;

  SHOAL_FN void operator()(int row) const {
    const int env = row / agents;
    if (sums->successes == 0 || count(env).successes > 0) return;
    const double envs = sums->successes + sums->failures;
    const kernels::Permutation order(static_cast<int>(envs), {seed, kernels::Purpose::kThinning, 0, 0, 0, *iteration});
    if (order(first_env + env) * sums->failures < ratio * sums->successes * envs) return;
    for (int step = 0; step < count.steps; ++step) active[step * count.envs * agents + row] = 0;
  }
};

}  // namespace shoal::engine::ppo
