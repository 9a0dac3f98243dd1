#pragma once

#include <bitset>
#include <tuple>

#include "kernels/device/cuda/launch_shapes.h"

namespace shoal::kernels::cuda {

/// Adds room for what observers write. Strides are odd, so that a warp's rows start in different banks.
inline detail::SimLaunch with_staging(detail::SimLaunch launch, const detail::SimShape& shape) {
  const auto words = [&](int values) { return divide_up(values * shape.value_bytes, static_cast<int>(sizeof(float))); };
  launch.staging_stride = words(shape.largest_observation - shape.entity_count * shape.entity_size) | 1;
  if (shape.entity_size == 0 && shape.sparse_threads == 0) return launch;
  launch.staging_stride = shape.sparse_threads == 0
                              ? std::max(launch.staging_stride, words(shape.entity_size))
                              : divide_up(words(shape.largest_observation),
                                          launch.env_threads / detail::sparse_rows_at_once(shape, launch.env_threads));
  launch.mask_stride = divide_up(shape.largest_mask, static_cast<int>(sizeof(int))) | 1;
  const auto capped = [](std::int64_t count) {
    return static_cast<int>(std::min<std::int64_t>(count, detail::kMaxSimSharedBytes));
  };
  launch.mask_words = capped(std::int64_t{launch.mask_stride} * round_up(shape.agents, launch.threads));
  launch.global_words = capped(std::int64_t{launch.envs_per_block} * shape.global_state_size);
  launch.row_words = launch.threads * static_cast<int>(sizeof(detail::StagedRow) / sizeof(int));
  return launch;
}

/// The least room for an environment's state with which a warp's threads find their own words in different banks.
inline std::int64_t conflict_free_stride(std::int64_t words, int env_threads) {
  for (std::int64_t stride = words;; ++stride) {
    std::bitset<kWarp> banks;
    for (int lane = 0; lane < kWarp; ++lane) banks.set((lane / env_threads * stride + lane % env_threads) % kWarp);
    if (banks.all()) return stride;
  }
}

/// Picks the block size. It prefers room in shared memory for observations, then for state, and then the fewest idle
/// threads. Only the number of blocks depends on `envs`.
inline detail::SimLaunch plan_simulation(int envs, const detail::SimShape& shape) {
  // An agent observes the entities other than itself, and each of them may take part in a phase.
  const int entities = std::min(std::max(shape.entity_count + 1, shape.sparse_threads), detail::kMaxSimThreads);
  const int turns = divide_up(shape.agents, detail::kMaxSimThreads);
  const int env_threads =
      turns == 1 ? std::max(shape.agents, entities) : round_up(divide_up(shape.agents, turns), kWarp);
  const std::int64_t state_stride = conflict_free_stride(shape.state_words, env_threads);
  const auto plan = [&](int threads) {
    constexpr std::int64_t kRoom = detail::kMaxSimSharedBytes / sizeof(float);
    const int per_block = shape.variants.share_phases ? threads / env_threads : 1;
    detail::SimLaunch launch{divide_up(envs, per_block), threads, env_threads, per_block, 0, 0};
    if (const detail::SimLaunch staged = with_staging(launch, shape); staged.shared_words() <= kRoom) launch = staged;
    const std::int64_t state = per_block * state_stride;
    if (launch.shared_words() + state <= kRoom) {
      launch.staged_words = static_cast<int>(state);
      launch.state_stride = static_cast<int>(state_stride);
    }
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
