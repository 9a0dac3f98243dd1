#include <atomic>
#include <thread>

#include "kernels/device/cpu/contention.h"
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

/// How long a thread rests after each window, given the percentage of it that the thread ran for.
std::vector<std::int64_t> rests_in_milliseconds(const std::vector<int>& percentages, int loops) {
  using kernels::cpu::Contention;
  Contention contention;
  Contention::Clock::time_point now;
  std::vector<std::int64_t> rests;
  for (const int percent : percentages) {
    const Contention::Clock::duration half = Contention::kWindow / 2;
    for (int part = 0; part < 2; ++part) contention.add(now += half, {half, half * percent / 100, loops / 2});
    const auto rest = std::max(contention.rests_until(), now) - now;
    rests.push_back(rest / std::chrono::milliseconds(1));
    now += rest;
  }
  return rests;
}

TEST(Threads, OneThatKeepsLosingItsCoreRestsForLongerUpToALimit) {
  EXPECT_THAT(rests_in_milliseconds({100, 90, 50, 50, 50, 50, 50, 50}, 100),
              testing::ElementsAre(0, 0, 5, 20, 80, 320, 640, 640));
  EXPECT_THAT(rests_in_milliseconds({50, 50, 100, 100, 50}, 100), testing::ElementsAre(5, 20, 0, 0, 5));
}

TEST(Threads, OneThatLosesItsCoreStillHelpsWithLongLoops) {
  EXPECT_THAT(rests_in_milliseconds({70, 70, 70}, 2), testing::Each(0));
}

TEST(Threads, NoItemIsLostWhileThreadsCompeteForTheCores) {
  const int threads = 4 * static_cast<int>(std::thread::hardware_concurrency());
  std::vector<std::int64_t> totals(threads);
  std::int64_t loops = 0;
  for (const auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(200);
       std::chrono::steady_clock::now() < end;) {
    with_threads(threads, [&] {
      for (const std::int64_t last = loops + 1000; loops < last; ++loops)
        parallel_for(threads, threads, [&](int item, int) { ++totals[item]; });
    });
  }
  EXPECT_THAT(totals, testing::Each(loops));
}

}  // namespace
}  // namespace shoal::test
