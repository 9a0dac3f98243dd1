#pragma once

#include <functional>

namespace shoal::engine {

/// An all-reduce: sums a vector in place over all devices of the job, and gives each device the same bits. Every device
/// must make the same calls in the same order.
class Reducer {
 public:
  virtual ~Reducer() = default;

  /// Queued in order with the device's other work.
  virtual void sum(float* values, int size) = 0;
  virtual void sum(double* values, int size) = 0;

  /// Runs `work`, which may call `sum`. If the job fails meanwhile, the sums are aborted, and this throws.
  virtual void supervise(const std::function<void()>& work) { work(); }
  /// Call `expect_start` before replaying recorded work, and `queue_start` at the start of that work. In between, the
  /// device counts as waiting, since a launch can block on another device's sum.
  virtual void expect_start() {}
  virtual void queue_start() {}
  /// Aborts this device's sums. Safe from any thread.
  virtual void cancel() {}
};

}  // namespace shoal::engine
