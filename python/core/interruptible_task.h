#pragma once

#include <atomic>
#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>

#include "bindings.h"

namespace shoal::python {

/// Long work that Ctrl-C can stop. It runs on a thread of its own, because Python handles signals only on its main
/// thread, and only while that is free. The calling thread handles signals, and runs the work's callbacks.
class InterruptibleTask {
 public:
  /// Call it with the GIL. What a signal handler or a callback raises sets `stop`, and is thrown once the work returns.
  void run(const std::function<void()>& work) {
    std::exception_ptr failure;
    std::thread worker([&] {
      try {
        work();
      } catch (...) {
        failure = std::current_exception();
      }
      announce([&] { finished_ = true; });
    });
    while (attend()) attempt(handle_signals);
    worker.join();
    // The work's own failure, such as an unsaved checkpoint, takes precedence over the interrupt that stopped it.
    if (failure || raised_) std::rethrow_exception(failure ? failure : raised_);
  }

  /// Called by the work, from one thread at a time. The calling thread of `run` runs `callback`, unless `stop` is set.
  void call_back(const std::function<void()>& callback) {
    announce([&] { callback_ = &callback; });
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return callback_ == nullptr; });
  }

  const std::atomic<bool>* stop() const { return &stop_; }

 private:
  static constexpr std::chrono::milliseconds kSignalPeriod{20};

  static void handle_signals() {
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  }

  /// Waits briefly, and runs a pending callback. Returns whether the work is still running.
  bool attend() {
    const auto [callback, finished] = without_gil([&] {
      std::unique_lock lock(mutex_);
      changed_.wait_for(lock, kSignalPeriod, [&] { return callback_ != nullptr || finished_; });
      return std::pair(callback_, finished_);
    });
    if (callback != nullptr) {
      attempt(*callback);
      announce([&] { callback_ = nullptr; });
    }
    return !finished;
  }

  void attempt(const std::function<void()>& action) {
    if (stop_) return;
    try {
      action();
    } catch (const std::exception&) {
      raised_ = std::current_exception();
      stop_ = true;
    }
  }

  void announce(const std::function<void()>& change) {
    const std::scoped_lock lock(mutex_);
    change();
    changed_.notify_all();
  }

  std::atomic<bool> stop_ = false;
  std::exception_ptr raised_;

  std::mutex mutex_;
  std::condition_variable changed_;
  const std::function<void()>* callback_ = nullptr;
  bool finished_ = false;
};

}  // namespace shoal::python
