#include "kernels/device/cpu/thread_pool.h"

#include <omp.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <exception>
#include <system_error>
#include <thread>
#include <vector>

namespace shoal::kernels::cpu {
namespace {

/// Spins at first, then offers the core to others, and in a long wait sleeps.
void wait_until(const auto& ready) {
  constexpr int kSpins = 512, kYields = 8192;
  for (int tries = 0; !ready(); tries = std::min(tries + 1, kYields)) {
    if (tries == kYields) {
      std::this_thread::sleep_for(std::chrono::microseconds(50));
    } else if (tries >= kSpins) {
      std::this_thread::yield();
    } else {
#ifdef __x86_64__
      __builtin_ia32_pause();
#endif
    }
  }
}

thread_local bool is_in_loop = false;

/// Thread 0 deals out each loop's items. A thread takes its own share first, which keeps its data in its cache.
class ThreadPool {
 public:
  explicit ThreadPool(int threads) : shares_(threads) {}

  void run(const Loop& loop) {
    const int parts = std::min(loop.items, size());
    loop_ = loop;
    unfinished_.store(loop.items, std::memory_order_relaxed);
    for (int thread = parts - 1; thread >= 0; --thread) {
      shares_[thread].items.store(even_part(loop.items, thread, parts), std::memory_order_release);
    }
    for (int owner = 0; owner < parts; ++owner) work_on(owner, 0);
    wait_until([&] { return unfinished_.load(std::memory_order_acquire) == 0; });
  }

  void serve(int thread) {
    while (!stopped_.load(std::memory_order_relaxed)) {
      wait_until([&] {
        return shares_[thread].items.load(std::memory_order_relaxed).size() > 0 ||
               stopped_.load(std::memory_order_relaxed);
      });
      if (work_on(thread, thread) > 1) work_on(thread - 1, thread);
    }
  }

  void stop() { stopped_.store(true, std::memory_order_relaxed); }

 private:
  struct alignas(kCacheLine) Share {
    std::atomic<IndexRange> items{{0, 0}};
  };

  int size() const { return static_cast<int>(shares_.size()); }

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
  alignas(kCacheLine) std::atomic<bool> stopped_ = false;
  alignas(kCacheLine) std::atomic<int> unfinished_ = 0;
  Loop loop_{};
};

thread_local ThreadPool* current_pool = nullptr;

const pid_t kFirstProcess = getpid();

/// Calls `work(thread)` on `threads` threads. The caller is thread 0.
void on_threads(int threads, const auto& work) {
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
  ThreadPool pool(threads);
  std::exception_ptr failure;
  on_threads(threads, [&](int thread) {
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
