// How work is cut into blocks. Pure functions, tested without a GPU.
#pragma once

#include <algorithm>

#include "common/prelude.h"

namespace shoal::kernels::cuda {

inline constexpr int kWarp = 32;
inline constexpr int kBlockThreads = 256;
inline constexpr int kDefaultSharedBytes = 48 << 10;

/// Picks the block that idles the fewest threads, among those with room to stage their observations.
inline detail::SimLaunch plan_simulation(int envs, int agents, int largest_observation) {
  const int stride = largest_observation | 1;  // odd, so that a warp's rows start in different banks
  const auto can_stage = [&](int threads) { return sizeof(float) * threads * stride <= kDefaultSharedBytes; };

  const int turns = divide_up(agents, detail::kMaxSimThreads);
  const int team = turns == 1 ? agents : round_up(divide_up(agents, turns), kWarp);
  const auto in_use = [&](int threads) { return static_cast<double>(threads - threads % team) / threads; };
  int best = round_up(std::max(team, 2 * kWarp), kWarp);
  for (int threads = best + kWarp; threads <= detail::kMaxSimThreads; threads += kWarp) {
    if (in_use(threads) > in_use(best) && can_stage(threads) == can_stage(best)) best = threads;
  }
  return {.blocks = divide_up(envs, best / team),
          .threads = best,
          .team = team,
          .envs_per_block = best / team,
          .staging_stride = can_stage(best) ? stride : 0};
}

/// For a kernel whose blocks loop over their work: no more than can be resident at once.
inline int plan_blocks(std::int64_t items, int items_per_block, int multiprocessors, int blocks_per_multiprocessor) {
  const std::int64_t resident = std::int64_t{multiprocessors} * blocks_per_multiprocessor;
  return static_cast<int>(std::clamp<std::int64_t>(divide_up(items, items_per_block), 1, resident));
}

}  // namespace shoal::kernels::cuda
