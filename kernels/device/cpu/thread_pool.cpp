#include "kernels/device/cpu/thread_pool.h"

#include <omp.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <ctime>
#include <exception>
#include <mutex>
#include <span>
#include <system_error>
#include <thread>
#include <vector>

#include "kernels/device/cpu/contention.h"

namespace shoal::kernels::cpu {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

/// Spins at first, then offers the core to others, and in a long wait sleeps. Returns whether it slept.
bool wait_until(const auto& ready) {
  constexpr int kSpins = 512, kYields = 8192;
  int tries = 0;
  for (; !ready(); tries = std::min(tries + 1, kYields)) {
    if (tries == kYields) {
      std::this_thread::sleep_for(50us);
    } else if (tries >= kSpins) {
      std::this_thread::yield();
    } else {
#ifdef __x86_64__
      __builtin_ia32_pause();
#endif
    }
  }
  return tries == kYields;
}

/// A moment, by the wall clock and by the processor time that this thread has had.
struct Times {
  static Times now() {
    timespec own{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &own);
    return {Clock::now(), std::chrono::seconds(own.tv_sec) + std::chrono::nanoseconds(own.tv_nsec)};
  }

  Clock::time_point wall;
  Clock::duration running;
};

thread_local bool is_in_loop = false;

/// Thread 0 deals out each loop's items. A thread takes its own share first, which keeps its data in its cache.
class ThreadPool {
 public:
  /// The first of `contention` is not used.
  explicit ThreadPool(std::span<Contention> contention) : shares_(contention.size()), contention_(contention) {}

  void run(const Loop& loop) {
    const int parts = std::min(loop.items, size());
    loop_ = loop;
    loops_.store(loops_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
    unfinished_.store(loop.items, std::memory_order_relaxed);
    for (int thread = parts - 1; thread >= 0; --thread) {
      shares_[thread].items.store(even_part(loop.items, thread, parts), std::memory_order_release);
    }
    for (int owner = 0; owner < parts; ++owner) work_on(owner, 0);
    wait_until([&] { return unfinished_.load(std::memory_order_acquire) == 0; });
  }

  void serve(int thread) {
    Contention& contention = contention_[thread];
    Times since{started_, Times::now().running};  // a late start counts as lost time
    unsigned first_loop = 0;
    do {
      if (Clock::now() < contention.rests_until()) {
        rest(thread);
        since = Times::now();
        first_loop = loops_.load(std::memory_order_relaxed);
      }
      const bool has_slept = help_until(thread, since.wall + Contention::kWindow);
      const Times now = Times::now();
      const unsigned loops = loops_.load(std::memory_order_relaxed);
      if (!has_slept) {
        contention.add(
            now.wall,
            {.wall = now.wall - since.wall, .running = now.running - since.running, .loops = loops - first_loop});
      }
      since = now;
      first_loop = loops;
    } while (!is_stopped());
  }

  void stop() {
    const std::scoped_lock lock(mutex_);
    stopped_.store(true, std::memory_order_relaxed);
    has_stopped_.notify_all();
  }

 private:
  struct alignas(kCacheLine) Share {
    std::atomic<IndexRange> items{{0, 0}};
    std::atomic<bool> rests = false;
  };

  int size() const { return static_cast<int>(shares_.size()); }
  bool is_stopped() const { return stopped_.load(std::memory_order_relaxed); }

  /// Returns whether the thread chose to sleep at some point.
  bool help_until(int thread, Clock::time_point end) {
    bool has_slept = false;
    do {
      has_slept |=
          wait_until([&] { return shares_[thread].items.load(std::memory_order_relaxed).size() > 0 || is_stopped(); });
      if (work_on(thread, thread) > 1) work_on(thread - 1, thread);
      for (int owner = size() - 1; owner > 0 && resting_.load(std::memory_order_relaxed) > 0; --owner) {
        if (shares_[owner].rests.load(std::memory_order_relaxed)) work_on(owner, thread);
      }
    } while (!is_stopped() && Clock::now() < end);
    return has_slept;
  }

  void rest(int thread) {
    std::unique_lock lock(mutex_);
    shares_[thread].rests = true;
    ++resting_;
    has_stopped_.wait_until(lock, contention_[thread].rests_until(), [&] { return is_stopped(); });
    --resting_;
    shares_[thread].rests = false;
  }

  /// Returns how many items it ran. A loop cannot end while a thread holds one of its items, so `loop_` stays valid.
  int work_on(int owner, int thread) {
    std::atomic<IndexRange>& share = shares_[owner].items;
    int done = 0;
    is_in_loop = true;
    for (IndexRange left = share.load(std::memory_order_relaxed); left.size() > 0;) {
      if (!share.compare_exchange_weak(left, {left.begin + 1, left.end}, std::memory_order_acquire)) continue;
      loop_.call(loop_.work, left.begin++, thread);
      ++done;
    }
    is_in_loop = false;
    if (done > 0) unfinished_.fetch_sub(done, std::memory_order_release);
    return done;
  }

  std::vector<Share> shares_;
  std::span<Contention> contention_;
  Clock::time_point started_ = Clock::now();
  std::mutex mutex_;
  std::condition_variable has_stopped_;
  alignas(kCacheLine) std::atomic<bool> stopped_ = false;
  std::atomic<int> resting_ = 0;
  alignas(kCacheLine) std::atomic<int> unfinished_ = 0;
  std::atomic<unsigned> loops_ = 0;
  Loop loop_{};
};

thread_local ThreadPool* current_pool = nullptr;

const pid_t kFirstProcess = getpid();

/// Calls `work(thread)` on `threads` threads. The caller is thread 0.
void on_threads(int threads, const auto& work) {
  if (threads == 1) return work(0);
  if (!is_forked()) {
    // Always ask for all the threads: OpenMP ends and restarts threads when their number changes.
#pragma omp parallel num_threads(threads)
    work(omp_get_thread_num());
    return;
  }
  std::vector<std::jthread> others;
  try {
    while (std::ssize(others) + 1 < threads) others.emplace_back(work, static_cast<int>(others.size()) + 1);
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch)
    // The pool shares out the work of any threads that could not start.
  }
  work(0);
}

}  // namespace

bool is_forked() { return getpid() != kFirstProcess; }

void with_threads(int threads, const std::function<void()>& work) {
  if (threads == 1 || current_pool != nullptr) return work();
  thread_local std::vector<Contention> contention;  // by thread, of those that help this one
  contention.resize(threads);
  thread_local Clock::duration last_duration{};
  // Starting and ending a parallel region waits for every thread, so one that none would help is left out.
  const Clock::time_point start = Clock::now();
  const bool all_rest = std::ranges::all_of(contention.begin() + 1, contention.end(), [&](const Contention& each) {
    return start + last_duration / 2 < each.rests_until();
  });
  ThreadPool pool(contention);
  std::exception_ptr failure;
  on_threads(all_rest ? 1 : threads, [&](int thread) {
    if (thread > 0) return pool.serve(thread);
    current_pool = &pool;
    try {
      work();
    } catch (...) {
      failure = std::current_exception();
    }
    current_pool = nullptr;
    pool.stop();
  });
  last_duration = Clock::now() - start;
  if (failure) std::rethrow_exception(failure);
}

void run_loop(int threads, const Loop& loop) {
  if (is_in_loop) {
    for (int item = 0; item < loop.items; ++item) loop.call(loop.work, item, 0);
    return;
  }
  if (current_pool != nullptr) return current_pool->run(loop);
  with_threads(threads, [&] { current_pool->run(loop); });
}

}  // namespace shoal::kernels::cpu
