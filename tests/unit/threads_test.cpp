#include <atomic>
#include <thread>

#include "kernels/device/cpu/thread_pool.h"
#include "support/fixtures.h"

namespace shoal::test {
namespace {

using kernels::cpu::parallel_for;
using kernels::cpu::with_threads;

TEST(Threads, EveryItemOfEveryLoopIsDoneOnce) {
  Dice dice(1);
  for (const int threads : {1, 2, 3, 7}) {
    with_threads(threads, [&] {
      for (int loop = 0; loop < 300; ++loop) {
        std::vector<std::atomic<int>> visits(dice.below(20));
        std::vector<std::atomic<int>> users(threads);
        std::atomic<bool> shared_a_number = false;
        parallel_for(threads, static_cast<int>(visits.size()), [&](int item, int thread) {
          if (++users.at(thread) > 1) shared_a_number = true;
          ++visits[item];
          --users[thread];
        });
        ASSERT_TRUE(std::ranges::all_of(visits, [](int count) { return count == 1; }));
        ASSERT_FALSE(shared_a_number);
      }
    });
  }
}

TEST(Threads, TheItemsOfAStalledThreadGoToAnother) {
  constexpr int kItems = 16;
  std::atomic<int> done = 0;
  // The first item of the second thread's share ends only after all the others.
  parallel_for(2, kItems, [&](int item, int) {
    while (item == kItems / 2 && done < kItems - 1) std::this_thread::yield();
    ++done;
  });
  EXPECT_EQ(done, kItems);
}

TEST(Threads, AFailureReachesTheCaller) {
  EXPECT_THAT([] { with_threads(3, [] { throw std::runtime_error("no"); }); }, refuses<std::runtime_error>("no"));
}

}  // namespace
}  // namespace shoal::test
