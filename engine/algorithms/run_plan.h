#pragma once

#include <limits>

#include "engine/config/schedule.h"
#include "kernels/device/prelude.h"

namespace shoal::engine {

/// How much a run collects, and for how long.
struct RunPlan {
  std::int64_t env_steps_per_iteration() const { return std::int64_t{num_envs} * rollout_steps; }

  std::int64_t iterations() const {
    if (given_iterations) return *given_iterations;
    return std::min<std::int64_t>(kernels::divide_up(env_steps, env_steps_per_iteration()),
                                  std::numeric_limits<int>::max());
  }

  /// What 100% means in a schedule: `train.env_steps`, or the env steps of `train.iterations` if that is larger.
  std::int64_t schedule_steps() const {
    const double given = given_iterations.value_or(0) * static_cast<double>(env_steps_per_iteration());
    return std::max(env_steps, static_cast<std::int64_t>(std::min(given, 0x1p62)));
  }

  /// The schedule's value after `iterations` iterations.
  float scheduled(const Schedule& schedule, std::int64_t iterations) const {
    return schedule.at(iterations * env_steps_per_iteration(), schedule_steps());
  }

  int num_envs = 0;  // 0 until `auto` is settled
  std::uint64_t seed = 0;
  int rollout_steps = 0;
  std::int64_t env_steps = 0;
  std::optional<int> given_iterations;
};

}  // namespace shoal::engine
