// How work is cut into blocks. Pure functions, tested without a GPU.
#pragma once

#include <algorithm>

#include "kernels/device/prelude.h"

namespace shoal::kernels::cuda {

inline constexpr int kWarp = 32;
inline constexpr int kBlockThreads = 256;
inline constexpr int kBlocksPerMultiprocessor = 8;  // of a kernel that loops over its items
inline constexpr int kBranches = 2;                 // streams whose kernels may run at the same time
inline constexpr int kDefaultSharedBytes = 48 << 10;

/// For a kernel whose blocks loop over their work: no more blocks than can be resident at once.
inline int plan_blocks(std::int64_t items, int items_per_block, int multiprocessors,
                       int blocks_each = kBlocksPerMultiprocessor) {
  const std::int64_t resident = std::int64_t{multiprocessors} * blocks_each;
  return static_cast<int>(std::clamp<std::int64_t>(divide_up(items, items_per_block), 1, resident));
}

/// As `plan_blocks`, for blocks that first load a net's weights; `copies` sets of blocks share the card. At most two go
/// to a multiprocessor, since a third would load the weights again and hide little more latency.
inline int plan_resident_blocks(int items, int items_per_block, int multiprocessors, int fitting, int copies) {
  return plan_blocks(items, items_per_block, std::max(multiprocessors * std::clamp(fitting, 1, 2) / copies, 1), 1);
}

/// Rows for each block of a kernel that has one block on a multiprocessor at a time, so that its last wave is full too.
inline int plan_block_rows(int rows, int fewest, int most, int multiprocessors) {
  const int waves = divide_up(rows, most * multiprocessors);
  return std::max(divide_up(rows, waves * multiprocessors), fewest);
}

/// A block of `across` by `down` threads over a matrix, each thread keeping to one column.
struct ColumnBlocks {
  int across, down;
  int row_blocks, column_blocks;
};

inline constexpr int kColumnBlocksPerMultiprocessor = 4;

inline ColumnBlocks plan_columns(int rows, int columns, int multiprocessors) {
  constexpr int kFewestRows = 4;  // per thread, to amortise the set-up of its column
  const int column_blocks = divide_up(columns, kBlockThreads);
  const int across = divide_up(columns, column_blocks);
  const int down = kBlockThreads / across;
  const int most = divide_up(multiprocessors * kColumnBlocksPerMultiprocessor, column_blocks);
  return {across, down, plan_blocks(rows, down * kFewestRows, most, 1), column_blocks};
}

}  // namespace shoal::kernels::cuda
