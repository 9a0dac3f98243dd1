#pragma once

#include <atomic>
#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>

namespace shoal::python {

/// Long work that Ctrl-C can stop. It runs on a thread of its own, because Python handles signals only on its main
/// thread, and only while that is free. The calling thread handles signals, and runs the work's callbacks.
class InterruptibleTask {
 public:
  /// Call it with the GIL. What a signal handler or a callback raises sets `stop`, and is thrown once the work returns.
  void run(const std::function<void()>& work);

  /// Called by the work, from one thread at a time. The calling thread of `run` runs `callback`, unless `stop` is set.
  void call_back(const std::function<void()>& callback);

  const std::atomic<bool>* stop() const { return &stop_; }

 private:
  /// Waits briefly, and runs a pending callback. Returns whether the work is still running.
  bool attend();
  void attempt(const std::function<void()>& action);
  void announce(const std::function<void()>& change);

  std::atomic<bool> stop_ = false;
  std::exception_ptr raised_;

  std::mutex mutex_;
  std::condition_variable changed_;
  const std::function<void()>* callback_ = nullptr;
  bool finished_ = false;
};

}  // namespace shoal::python
