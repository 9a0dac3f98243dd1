// Loops that pass plain data between the pool's threads, for ThreadSanitizer to watch.
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <vector>

#include "kernels/device/cpu/thread_pool.h"

namespace {

using namespace shoal::kernels::cpu;

/// Each loop reads what the items of the one before wrote, and the first thread reads and writes between them.
bool loops_add_up(int threads) {
  constexpr int kLoops = 3000;
  constexpr int kItems = 13;
  std::vector<int> from(kItems);
  std::vector<int> to(kItems);
  std::vector<int> done_by(threads);
  with_threads(threads, [&] {
    for (int loop = 0; loop < kLoops; ++loop) {
      parallel_for(threads, kItems, [&](int item, int thread) {
        to[item] = from[(item + loop) % kItems] + 1;
        ++done_by[thread];
        if ((item + loop) % 5 == 0) sched_yield();
      });
      from.swap(to);
    }
  });
  return from == std::vector(kItems, kLoops) && done_by[0] < kLoops * kItems;
}

}  // namespace

int main() {
  // ThreadSanitizer cannot see into OpenMP. In a forked process the pool starts its own threads.
  const pid_t child = fork();
  if (child == 0) return loops_add_up(2) && loops_add_up(5) ? 0 : 1;
  int status = 1;
  return waitpid(child, &status, 0) == child && status == 0 ? 0 : 1;
}
