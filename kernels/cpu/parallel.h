#pragma once

#include <omp.h>

#include <algorithm>

#include "common/prelude.h"

namespace shoal::kernels::cpu {

/// Calls `work(item, thread)` for each item, with thread < threads. `work` must not throw.
template <class Work>
void parallel_for(int threads, int items, const Work& work) {
  if (threads == 1 || items == 1) {
    for (int item = 0; item < items; ++item) work(item, 0);
    return;
  }
  // Always the whole team: OpenMP ends and restarts threads when its size changes.
#pragma omp parallel for num_threads(threads) schedule(static)
  for (int item = 0; item < items; ++item) work(item, omp_get_thread_num());
}

/// Calls `work(range, thread)` on an even share of `total` for each thread that can get `grain` items. For work whose
/// result does not depend on how it is cut.
template <class Work>
void parallel_ranges(int threads, int total, int grain, const Work& work) {
  const int parts = std::clamp(total / grain, 1, threads);
  parallel_for(threads, parts, [&](int part, int thread) { work(even_part(total, part, parts), thread); });
}

/// Into how many slices to cut a sum of `total` items. The thread count has no say, so the sum's order is fixed.
inline int slice_count(int total, int grain, int most) { return std::clamp(total / grain, 1, most); }

}  // namespace shoal::kernels::cpu
