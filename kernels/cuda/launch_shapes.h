// How work is cut into blocks. Pure functions, tested without a GPU.
#pragma once

#include <algorithm>
#include <tuple>

#include "common/prelude.h"

namespace shoal::kernels::cuda {

inline constexpr int kWarp = 32;
inline constexpr int kBlockThreads = 256;
inline constexpr int kTileSamples = 128;  // that a block of the fused gradient takes at a time
inline constexpr int kDefaultSharedBytes = 48 << 10;

/// Picks the block that idles the fewest threads, among those with room in shared memory for the most: observations
/// first, then state. Only the number of blocks depends on `envs`.
inline detail::SimLaunch plan_simulation(int envs, const detail::SimShape& shape) {
  const int turns = divide_up(shape.agents, detail::kMaxSimThreads);
  const int team = turns == 1 ? shape.agents : round_up(divide_up(shape.agents, turns), kWarp);
  const auto plan = [&](int threads) {
    constexpr std::int64_t kRoom = kDefaultSharedBytes / sizeof(float);
    const int per_block = threads / team;
    const std::int64_t stride = shape.largest_observation | 1;  // odd, so that a warp's rows start in different banks
    const std::int64_t rows = threads * stride <= kRoom ? threads * stride : 0;
    const std::int64_t state = std::int64_t{per_block} * shape.state_words;
    return detail::SimLaunch{.blocks = divide_up(envs, per_block),
                             .threads = threads,
                             .team = team,
                             .envs_per_block = per_block,
                             .staging_stride = static_cast<int>(rows / threads),
                             .staged_words = rows + state <= kRoom ? static_cast<int>(state) : 0};
  };
  const auto merit = [](const detail::SimLaunch& launch) {
    return std::tuple(launch.staging_stride > 0, launch.staged_words > 0,
                      static_cast<double>(launch.envs_per_block * launch.team) / launch.threads);
  };
  detail::SimLaunch best = plan(round_up(std::max(team, 2 * kWarp), kWarp));
  for (int threads = best.threads + kWarp; threads <= detail::kMaxSimThreads; threads += kWarp) {
    if (merit(plan(threads)) > merit(best)) best = plan(threads);
  }
  return best;
}

/// For a kernel whose blocks loop over their work: no more than can be resident at once.
inline int plan_blocks(std::int64_t items, int items_per_block, int multiprocessors, int blocks_per_multiprocessor) {
  const std::int64_t resident = std::int64_t{multiprocessors} * blocks_per_multiprocessor;
  return static_cast<int>(std::clamp<std::int64_t>(divide_up(items, items_per_block), 1, resident));
}

/// The same where every block first loads a net's weights, for each of `copies` sets of blocks that share the card. A
/// third block on a multiprocessor would load them again and hide little more.
inline int plan_resident_blocks(int items, int items_per_block, int multiprocessors, int fitting, int copies) {
  return plan_blocks(items, items_per_block, std::max(multiprocessors * std::clamp(fitting, 1, 2) / copies, 1), 1);
}

/// A block of `across` by `down` threads over a matrix, each thread keeping to one column.
struct ColumnBlocks {
  int across, down;
  int row_blocks, column_blocks;
};

inline constexpr int kColumnBlocksPerMultiprocessor = 4;

inline ColumnBlocks plan_columns(int rows, int columns, int multiprocessors) {
  constexpr int kFewestRows = 4;  // for a thread, over which it spreads the cost of its column
  const int column_blocks = divide_up(columns, kBlockThreads);
  const int across = divide_up(columns, column_blocks);
  const int down = kBlockThreads / across;
  const int most = divide_up(multiprocessors * kColumnBlocksPerMultiprocessor, column_blocks);
  return {across, down, plan_blocks(rows, down * kFewestRows, most, 1), column_blocks};
}

}  // namespace shoal::kernels::cuda
