// The nearest of the candidates so far, for one searching agent or for lanes of them. A list is short enough to stay in
// registers. It uses its last `wanted` slots, so that the farthest entry is always at a fixed index. Distances are
// squared, and a NaN is never taken.
#pragma once

#include <shoal/math.h>

namespace shoal::detail {

/// Sorted by distance, and then by id.
template <class F, int kCapacity>
struct Shortlist {
  Shortlist() = default;
  SHOAL_FN Shortlist(int wanted, float squared_radius) {
    SHOAL_UNROLL
    for (int i = 0; i < kCapacity; ++i) {
      distance[i] = splat<F>(i < kCapacity - wanted ? -1.f : squared_radius);
      id[i] = splat<IntOf<F>>(-1);
    }
  }

  /// If ids are offered in ascending order, comparing distances alone breaks ties by id.
  template <bool kAscending>
  SHOAL_FN void offer(F new_distance, IntOf<F> new_id) {
    const auto precedes = [&](int i) {
      if constexpr (kAscending) {
        return new_distance < distance[i];
      } else {
        return (new_distance < distance[i]) | ((new_distance == distance[i]) & (new_id < id[i]));
      }
    };
    if (kCapacity > 1 && !any(precedes(kCapacity - 1))) return;
    SHOAL_UNROLL
    for (int i = kCapacity - 1; i >= 0; --i) {
      const auto displaced = precedes(i);
      if (i + 1 < kCapacity) {
        distance[i + 1] = displaced ? distance[i] : distance[i + 1];
        id[i + 1] = displaced ? id[i] : id[i + 1];
      }
      distance[i] = displaced ? new_distance : distance[i];
      id[i] = displaced ? new_id : id[i];
    }
  }

  F distance[kCapacity];
  IntOf<F> id[kCapacity];
};

/// The same at a third of the cost. A key is a distance whose last bits are replaced by the candidate's number, so that
/// integer minima and maxima sort both at once. Distances that differ only in those bits leave the order in doubt. A
/// spare slot holds the runner-up, to show such a near tie with the last entry.
template <class F, int kCapacity>
class KeyedShortlist {
 public:
  using Int = IntOf<F>;

  KeyedShortlist() = default;
  /// Candidates are numbered from 0 to `candidates` - 1.
  SHOAL_FN KeyedShortlist(int wanted, float squared_radius, int candidates)
      : first_(kCapacity - wanted),
        numbers_(all_ones_up_to(candidates)),
        none_(bit_cast<int>(squared_radius) | numbers_) {
    SHOAL_UNROLL
    for (int i = 0; i <= kCapacity; ++i) keys_[i] = splat<Int>(i < first_ ? -1 : none_);
  }

  SHOAL_FN void offer(F distance, int number) {
    const auto bits = bit_cast<Int>(distance);
    const Int key = (bits & splat<Int>(0x7fffffff ^ numbers_)) | splat<Int>(number);
    bits_seen_ |= bits;
    SHOAL_UNROLL
    for (int i = kCapacity; i > 0; --i) keys_[i] = lesser(keys_[i], greater(keys_[i - 1], key));
    keys_[0] = lesser(keys_[0], key);
  }

  /// An upper bound on the last entry's distance, or NaN.
  SHOAL_FN F farthest() const { return bit_cast<F>(keys_[kCapacity - 1] | numbers_); }

  /// Where `numbers_break_ties`, distances that lost no bits are never in doubt, which spares agents on a lattice.
  SHOAL_FN bool is_in_doubt(bool numbers_break_ties) const {
    const Int lost = numbers_break_ties ? bits_seen_ & numbers_ : splat<Int>(1);
    Int doubts{};
    SHOAL_UNROLL
    for (int i = 0; i < kCapacity; ++i) {
      const Int rounded = keys_[i] | numbers_;
      const auto is_close = (rounded == none_) | ((rounded == (keys_[i + 1] | numbers_)) & (lost != 0));
      doubts |= (keys_[i] != rounded) & is_close;
    }
    return any(doubts != 0);
  }

  /// Calls `visit(rank, number)`, with -1 for a rank that no candidate has.
  SHOAL_FN void each(const auto& visit) const {
    SHOAL_UNROLL
    for (int i = 0; i < kCapacity; ++i) {
      if (i >= first_) visit(i - first_, keys_[i] == none_ ? splat<Int>(-1) : keys_[i] & numbers_);
    }
  }

 private:
  SHOAL_FN static int all_ones_up_to(int value) {
    SHOAL_UNROLL
    for (int shift = 1; shift < 32; shift *= 2) value |= value >> shift;
    return value;
  }
  // Written so that every compiler sees a single instruction.
  SHOAL_FN static Int lesser(Int a, Int b) { return a < b ? a : b; }
  SHOAL_FN static Int greater(Int a, Int b) { return a > b ? a : b; }

  int first_ = 0;
  int numbers_ = 0;  // the bits of a key that hold the number
  int none_ = 0;     // the key of an empty slot
  Int keys_[kCapacity + 1] = {};
  Int bits_seen_{};
};

}  // namespace shoal::detail
