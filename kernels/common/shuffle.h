// Shuffling without a sort: a keyed permutation that any thread can evaluate at any index.
#pragma once

#include "common/ppo_loss.h"

namespace shoal::kernels {

/// A permutation of [0, size): a four-round Feistel network on the enclosing power of two, reapplied until the result
/// falls inside (Black and Rogaway's cycle walking), which takes under two tries on average.
class Permutation {
 public:
  SHOAL_FN Permutation(int size, RandomStream<int> random) : size_(size) {
    int bits = 2;
    while (bits < 31 && (1 << bits) < size) ++bits;
    low_bits_ = bits / 2;
    high_bits_ = bits - low_bits_;
    SHOAL_UNROLL
    for (std::uint32_t& key : keys_) key = random.bits();
  }

  SHOAL_FN int operator()(int index) const {
    auto low = static_cast<std::uint32_t>(index) & ((1U << low_bits_) - 1);
    auto high = static_cast<std::uint32_t>(index) >> low_bits_;
    while (true) {
      SHOAL_UNROLL
      for (int round = 0; round < 4; round += 2) {
        high ^= mix(low, keys_[round], high_bits_);
        low ^= mix(high, keys_[round + 1], low_bits_);
      }
      const auto result = static_cast<int>(high << low_bits_ | low);
      if (result < size_) return result;
    }
  }

 private:
  SHOAL_FN static std::uint32_t mix(std::uint32_t half, std::uint32_t key, int bits) {
    const std::uint32_t x = (half + key) * 0x9E3779B1U;
    return ((x ^ (x >> 15)) * 0x85EBCA6BU) >> (32 - bits);
  }

  int size_;
  int low_bits_, high_bits_;
  std::uint32_t keys_[4];
};

/// Puts an iteration's live samples in a fresh order for one epoch.
struct Shuffle {
  std::uint64_t seed;
  int first_env, first_group, epoch;
  const Schedule* schedule;
  const int* live;  // [*live_count] samples, ascending; null where every sample is live
  const int* live_count;
  int* order;  // [*live_count]

  SHOAL_FN Permutation permutation() const {
    return {*live_count, {seed, Purpose::kShuffle, first_group, first_env, epoch, schedule->iteration}};
  }

  SHOAL_FN void place(const Permutation& permutation, int index) const {
    order[index] = live != nullptr ? live[permutation(index)] : permutation(index);
  }
};

}  // namespace shoal::kernels
