// Loops over OpenMP's threads.
#pragma once

#include <algorithm>
#include <functional>

#include "kernels/device/prelude.h"

namespace shoal::kernels::cpu {

inline constexpr std::size_t kCacheLine = 64;
inline constexpr int kVectorGrain = 4096;  // the fewest values of a cheap pass that are worth waking a thread for
inline constexpr int kMostSlices = 64;     // the most slices that a parallel sum is cut into

/// Runs `work` on this thread, with the other threads waiting to share its parallel loops.
///
/// An iteration has hundreds of short loops. OpenMP would end each with a barrier, so a thread that another program has
/// preempted would stall all the others. Here the other threads take over a late thread's items, and
/// a thread that keeps losing its core stands aside for a while: see Contention.
void with_threads(int threads, const std::function<void()>& work);

/// Whether this process is a fork of the process that loaded shoal. In a fork, GCC's OpenMP would wait for ever on
/// threads that only the parent has.
bool is_forked();

struct Loop {
  int items;
  const void* work;
  void (*call)(const void* work, int item, int thread);
};

void run_loop(int threads, const Loop& loop);

/// Calls `work(item, thread)` for each item, with thread < threads. Any thread may get any item. `work` must not throw.
/// A loop within it runs in order, as thread 0.
template <class Work>
void parallel_for(int threads, int items, const Work& work) {
  if (threads == 1 || items <= 1) {
    for (int item = 0; item < items; ++item) work(item, 0);
    return;
  }
  run_loop(threads, {items, &work,
                     [](const void* own, int item, int thread) { (*static_cast<const Work*>(own))(item, thread); }});
}

/// Calls `work(range, thread)` on an even share of `total` for each thread that can get `grain` items. For work whose
/// result does not depend on how it is cut.
void parallel_ranges(int threads, int total, int grain, const auto& work) {
  const int parts = std::clamp(total / grain, 1, threads);
  parallel_for(threads, parts, [&](int part, int thread) { work(even_part(total, part, parts), thread); });
}

/// Into how many slices to cut a sum of `total` items. It ignores the thread count, so the sum's order is fixed.
inline int slice_count(int total, int grain, int most) { return std::clamp(total / grain, 1, most); }

}  // namespace shoal::kernels::cpu
