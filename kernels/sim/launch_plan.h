#pragma once

#include <tuple>

#include "kernels/device/cuda/launch_shapes.h"

namespace shoal::kernels::cuda {

/// Adds room for what observers write. Strides are odd, so that a warp's rows start in different banks.
inline detail::SimLaunch with_staging(detail::SimLaunch launch, const detail::SimShape& shape) {
  constexpr int kSliceValues = 57;  // with the end of the slice before, two stores for a warp
  launch.staging_stride = shape.largest_observation | 1;
  if (shape.entity_size == 0) return launch;
  launch.slice_parts = std::max(kSliceValues / shape.entity_size, 1);
  const int last_slice =
      shape.largest_observation - shape.entity_count / launch.slice_parts * launch.slice_parts * shape.entity_size;
  launch.staging_stride = detail::slice_width(std::max(launch.slice_parts * shape.entity_size, last_slice)) | 1;
  launch.mask_stride = divide_up(shape.largest_mask, static_cast<int>(sizeof(int))) | 1;
  launch.global_words = launch.envs_per_block * std::min(shape.global_state_size, kDefaultSharedBytes);
  return launch;
}

/// Picks the block size. It prefers room in shared memory for observations, then for state, and then the fewest idle
/// threads. Only the number of blocks depends on `envs`.
inline detail::SimLaunch plan_simulation(int envs, const detail::SimShape& shape) {
  const int turns = divide_up(shape.agents, detail::kMaxSimThreads);
  const int env_threads = turns == 1 ? shape.agents : round_up(divide_up(shape.agents, turns), kWarp);
  const auto plan = [&](int threads) {
    constexpr std::int64_t kRoom = kDefaultSharedBytes / sizeof(float);
    const int per_block = threads / env_threads;
    detail::SimLaunch launch{divide_up(envs, per_block), threads, env_threads, per_block, 0, 0};
    if (const detail::SimLaunch staged = with_staging(launch, shape); staged.shared_words() <= kRoom) launch = staged;
    const std::int64_t state = std::int64_t{per_block} * shape.state_words;
    if (launch.shared_words() + state <= kRoom) launch.staged_words = static_cast<int>(state);
    return launch;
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
