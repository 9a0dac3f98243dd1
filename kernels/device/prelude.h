#pragma once

#include <shoal/detail/random.h>
#include <shoal/detail/sim_args.h>

namespace shoal::kernels {

using detail::Heads;
using detail::IntOf;
using detail::kLanes;
using detail::Purpose;
using detail::RandomStream;
using detail::splat;

template <class T>
SHOAL_FN constexpr T divide_up(T value, std::type_identity_t<T> unit) {
  return (value + unit - 1) / unit;
}

template <class T>
SHOAL_FN constexpr T round_up(T value, std::type_identity_t<T> unit) {
  return divide_up(value, unit) * unit;
}

struct IndexRange {
  int begin, end;

  SHOAL_FN int size() const { return end - begin; }
};

/// Part `index` of `total` items cut into `parts` whose sizes differ by at most one.
SHOAL_FN IndexRange even_part(int total, int index, int parts) {
  return {static_cast<int>(std::int64_t{total} * index / parts),
          static_cast<int>(std::int64_t{total} * (index + 1) / parts)};
}

// The learner needs no bit-for-bit agreement between back ends, so on a GPU it takes the hardware's approximations.
SHOAL_FN auto fast_exp(auto x) {
#ifdef __CUDA_ARCH__
  return __expf(x);
#else
  return shoal::exp(x);
#endif
}

SHOAL_FN auto fast_log(auto x) {
#ifdef __CUDA_ARCH__
  return __logf(x);
#else
  return detail::log_of_positive(x);
#endif
}

}  // namespace shoal::kernels
