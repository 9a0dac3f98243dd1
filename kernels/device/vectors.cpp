#include "kernels/device/vectors.h"

#include <atomic>

#include "kernels/device/compiled.h"

namespace shoal::kernels {

struct FindNotFinite {
  ActiveRows rows;
  int count;  // of threads
  int* found;

  SHOAL_FN void operator()(int first) const {
    SHOAL_KEEP_LOOP
    for (std::size_t i = first; i < static_cast<std::size_t>(rows.count) * rows.size; i += count) {
      if (shoal::abs(rows.values.floats()[i]) < kInfinity || !rows.counts(static_cast<int>(i / rows.size))) continue;
#ifdef __CUDA_ARCH__
      atomicOr(found, 1);
#else
      std::atomic_ref(*found).store(1, std::memory_order_relaxed);
#endif
    }
  }
};

template <class D>
void refresh_copies(Backend backend, const Parameters& parameters) {
  D(backend).refresh(parameters, {0, parameters.size});
}

SHOAL_APPLIED(AddVector<float>)
SHOAL_APPLIED(AddVector<double>)
SHOAL_APPLIED(AddWeighted)
SHOAL_APPLIED(CopyWords)
SHOAL_APPLIED(FindNotFinite)
template void refresh_copies<CompiledDevice>(Backend, const Parameters&);
SHOAL_OFFER(refresh_copies)

#ifndef __CUDACC__
void find_not_finite(Backend backend, const ActiveRows& rows, int* found) {
  if (!rows.values.are_floats()) return;
  apply(backend,
        FindNotFinite{rows, static_cast<int>(shoal::min(std::int64_t{rows.count} * rows.size, 1 << 30)), found});
}
#endif

}  // namespace shoal::kernels
