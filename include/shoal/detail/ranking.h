// Ranks values by a radix sort, written as phases. Each caller keeps to a slice of the values and counts their digits
// apart from the others, which makes the sort stable without any atomic operation.
#pragma once

#include <shoal/entity.h>

#include <climits>

namespace shoal::detail {

/// Up to this many values, comparing every pair is quicker.
inline constexpr int kMostPairwiseRanks = 32;

/// A CPU takes wide digits in one slice, and a GPU narrow ones in many.
struct RadixPlan {
  SHOAL_FN static RadixPlan serial() { return {8, 1}; }
  SHOAL_FN static RadixPlan parallel(int count) { return {4, shoal::min((count + 7) / 8, 128)}; }
  /// Enough for either plan.
  static int most_counters(int count) { return shoal::max(serial().counters(), parallel(count).counters()); }

  SHOAL_FN int digits() const { return 1 << bits; }
  /// [digit][slice], and then each digit's total.
  SHOAL_FN int counters() const { return digits() * (slices + 1); }

  int bits, slices;
};

/// A word whose order, as unsigned, is that of the float. Both zeros give the same.
template <class F>
SHOAL_FN IntOf<F> sort_key(F value) {
  const auto bits = bit_cast<IntOf<F>>(value + 0.f);
  return bits ^ (bits >> 31 | INT_MIN);
}

SHOAL_FN void rank_pairwise(auto& executor, const Ranking& ranking) {
  const int count = ranking.values.count;
  executor.for_each(count, [&](const auto& view, int index) {
    const StateAccess state(view, index);
    const auto signed_key = [&](int of) { return sort_key(state.get(ranking.values, of)) ^ INT_MIN; };
    const auto own = signed_key(index);
    int rank = 0;
    for (int other = 0; other < count; ++other)
      rank += signed_key(other) < own || (signed_key(other) == own && other < index) ? 1 : 0;
    state.set(ranking.ranks, rank);
    state.set(ranking.order, rank, index);
  });
}

/// Moves the indices in `from` to `to`, in the order of their keys' digits at `shift`. The keys are in `ranks`.
SHOAL_FN void sort_by_digit(auto& executor, const Ranking& ranking, RadixPlan plan, int shift, Field<int> from,
                            Field<int> to) {
  const int count = ranking.values.count, each = (count + plan.slices - 1) / plan.slices;
  const Field<int> counters = ranking.counters;
  const int totals = plan.digits() * plan.slices;
  const auto count_digits = [&](const auto& state, int slice, const auto& visit) {
    for (int place = slice * each; place < shoal::min(count, (slice + 1) * each); ++place) {
      const int index = state.get(from, place);
      const int counter = (state.get(ranking.ranks, index) >> shift & (plan.digits() - 1)) * plan.slices + slice;
      const int before = state.get(counters, counter);
      state.set(counters, counter, before + 1);
      visit(index, before);
    }
  };
  executor.for_each(plan.slices, [&](const auto& view, int slice) {
    const StateAccess state(view, slice);
    for (int digit = 0; digit < plan.digits(); ++digit) state.set(counters, digit * plan.slices + slice, 0);
    count_digits(state, slice, [](int, int) {});
  });
  executor.for_each(plan.digits(), [&](const auto& view, int digit) {
    const StateAccess state(view, digit);
    int total = 0;
    for (int counter = digit * plan.slices; counter < (digit + 1) * plan.slices; ++counter) {
      const int own = state.get(counters, counter);
      state.set(counters, counter, total);
      total += own;
    }
    state.set(counters, totals + digit, total);
  });
  executor.for_each(plan.slices, [&](const auto& view, int slice) {
    const StateAccess state(view, slice);
    for (int digit = 0, lower = 0; digit < plan.digits(); lower += state.get(counters, totals + digit++))
      state.set(counters, digit * plan.slices + slice, state.get(counters, digit * plan.slices + slice) + lower);
    count_digits(state, slice, [&](int index, int place) { state.set(to, place, index); });
  });
}

/// The executor takes one environment at a time.
SHOAL_FN void rank_values(auto& executor, const Ranking& ranking, RadixPlan plan) {
  const int count = ranking.values.count;
  if (count <= kMostPairwiseRanks) return rank_pairwise(executor, ranking);
  executor.for_each(count, [&](const auto& view, int index) {
    const StateAccess state(view, index);
    state.set(ranking.ranks, sort_key(state.get(ranking.values)));
    state.set(ranking.order, index);
  });
  SHOAL_KEEP_LOOP
  for (int pass = 0; pass < 32 / plan.bits; ++pass) {
    const bool is_even = pass % 2 == 0;
    sort_by_digit(executor, ranking, plan, pass * plan.bits, is_even ? ranking.order : ranking.spare,
                  is_even ? ranking.spare : ranking.order);
  }
  executor.for_each(count, [&](const auto& view, int rank) {
    const StateAccess state(view, rank);
    state.set(ranking.ranks, state.get(ranking.order), rank);
  });
}

}  // namespace shoal::detail
