#pragma once

#include <shoal/detail/state_view.h>

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace shoal::detail {

#ifdef __x86_64__
inline constexpr int kMostPermuted = 4 * kLanes;

/// `gather` from so few values that permuting them in registers is quicker.
__attribute__((target("avx2"))) inline void permute_avx2(const int* values, int size, IntLanes& lanes) {
  const IntLanes index = lanes;
  if (size < kLanes) {
    const __m256i all = _mm256_maskload_epi32(values, __m256i(kLaneIndex < size));
    lanes = IntLanes(_mm256_permutevar8x32_epi32(all, __m256i(index)));
    return;
  }
  lanes = IntLanes(_mm256_permutevar8x32_epi32(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(values + size) - 1),
                                               __m256i(index - size)));
  SHOAL_UNROLL
  for (int end = kMostPermuted - kLanes; end > 0; end -= kLanes) {
    if (end >= size) continue;
    const __m256i part = _mm256_permutevar8x32_epi32(
        _mm256_loadu_si256(reinterpret_cast<const __m256i*>(values + end) - 1), __m256i(index));
    lanes = index < end ? IntLanes(part) : lanes;
  }
}
#endif

/// values[index] in each lane. An index out of range gives any value, since lockstep code discards it.
inline IntLanes gather(const int* values, int size, IntLanes index) {
#ifdef __x86_64__
  if (size <= kMostPermuted && __builtin_cpu_supports("avx2")) {
    permute_avx2(values, size, index);
    return index;
  }
#endif
  if (size == 0) return IntLanes{};
  using Unsigned = unsigned __attribute__((vector_size(sizeof index)));
  const auto wanted = bit_cast<Unsigned>(index), last = splat<Unsigned>(size - 1);
  const Unsigned inside = wanted < last ? wanted : last;
  return per_lane([&](int lane) { return values[inside[lane]]; });
}

/// Lanes of environments, or of one environment's agents.
class LanesView : public StateViewBase {
 public:
  using Int = IntLanes;
  using StateViewBase::StateViewBase;

  static IntLanes look_up(const int* table, int index, int /*size*/) { return splat<IntLanes>(table[index]); }
  static IntLanes look_up(const int* table, IntLanes index, int size) { return gather(table, size, index); }
};

}  // namespace shoal::detail
