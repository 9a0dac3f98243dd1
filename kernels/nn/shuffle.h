// Shuffling without a sort: a keyed permutation that any thread can evaluate at any index.
#pragma once

#include "kernels/device/prelude.h"

namespace shoal::kernels {

/// A permutation of [0, size): a four-round Feistel network on the rows and columns of a nearly square table, reapplied
/// where the result falls past the end of its last row (Black and Rogaway's cycle walking), which is seldom.
class Permutation {
 public:
  SHOAL_FN Permutation(int size, RandomStream<int> random) : size_(size) {
    while (column_bits_ < 15 && (4 << (2 * column_bits_)) <= size) ++column_bits_;
    rows_ = (static_cast<std::uint32_t>(size - 1) >> column_bits_) + 1;
    SHOAL_UNROLL
    for (std::uint32_t& key : keys_) key = random.bits();
  }

  SHOAL_FN int operator()(int index) const {
    auto column = static_cast<std::uint32_t>(index) & ((1U << column_bits_) - 1);
    auto row = static_cast<std::uint32_t>(index) >> column_bits_;
    while (true) {
      SHOAL_UNROLL
      for (int round = 0; round < 4; round += 2) {
        row += static_cast<std::uint32_t>(std::uint64_t{mix(column, keys_[round])} * rows_ >> 32);
        row = shoal::min(row, row - rows_);  // modulo, since a row that is too small wraps to a huge one
        column ^= mix(row, keys_[round + 1]) >> (32 - column_bits_);
      }
      const std::uint32_t result = row << column_bits_ | column;
      if (result < static_cast<std::uint32_t>(size_)) return static_cast<int>(result);
    }
  }

 private:
  SHOAL_FN static std::uint32_t mix(std::uint32_t half, std::uint32_t key) {
    const std::uint32_t x = (half + key) * 0x9E3779B1U;
    return (x ^ (x >> 15)) * 0x85EBCA6BU;
  }

  int size_;
  int column_bits_ = 1;
  std::uint32_t rows_;
  std::uint32_t keys_[4];
};

/// Puts the active samples in a fresh order, for one epoch.
struct Shuffle {
  std::uint64_t seed;
  int first_env, first_group, epoch;
  const int* iteration;
  const int* live;  // [*live_count] samples, ascending; null where every sample is active
  const int* live_count;
  int* order;  // [*live_count]

  struct Resolved {
    Permutation permutation;
    const int* live;
    int count;
    int* order;

    SHOAL_FN void operator()(int index) const {
      if (index < count) order[index] = live != nullptr ? live[permutation(index)] : permutation(index);
    }
  };

  SHOAL_FN Resolved resolved() const {
    return {
        {*live_count, {seed, Purpose::kShuffle, first_group, first_env, epoch, *iteration}}, live, *live_count, order};
  }
};

}  // namespace shoal::kernels
