#pragma once

#include <tuple>

#include "kernels/device/cuda/launch_shapes.h"

namespace shoal::kernels::cuda {

/// Picks the block size. It prefers room in shared memory for observations, then for state, and then the fewest idle
/// threads. Only the number of blocks depends on `envs`.
inline detail::SimLaunch plan_simulation(int envs, const detail::SimShape& shape) {
  const int turns = divide_up(shape.agents, detail::kMaxSimThreads);
  const int env_threads = turns == 1 ? shape.agents : round_up(divide_up(shape.agents, turns), kWarp);
  const auto plan = [&](int threads) {
    constexpr std::int64_t kRoom = kDefaultSharedBytes / sizeof(float);
    const int per_block = threads / env_threads;
    const std::int64_t stride = shape.largest_observation | 1;  // odd, so that a warp's rows start in different banks
    const std::int64_t rows = threads * stride <= kRoom ? threads * stride : 0;
    const std::int64_t state = std::int64_t{per_block} * shape.state_words;
    return detail::SimLaunch{.blocks = divide_up(envs, per_block),
                             .threads = threads,
                             .env_threads = env_threads,
                             .envs_per_block = per_block,
                             .staging_stride = static_cast<int>(rows / threads),
                             .staged_words = rows + state <= kRoom ? static_cast<int>(state) : 0};
  };
  const auto merit = [](const detail::SimLaunch& launch) {
    return std::tuple(launch.staging_stride > 0, launch.staged_words > 0,
                      static_cast<double>(launch.envs_per_block * launch.env_threads) / launch.threads);
  };
  detail::SimLaunch best = plan(round_up(std::max(env_threads, 2 * kWarp), kWarp));
  for (int threads = best.threads + kWarp; threads <= detail::kMaxSimThreads; threads += kWarp) {
    if (merit(plan(threads)) > merit(best)) best = plan(threads);
  }
  return best;
}

}  // namespace shoal::kernels::cuda
