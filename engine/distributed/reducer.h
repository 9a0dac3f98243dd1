#pragma once

#include <functional>

namespace shoal::distributed {

/// Adds a vector in one device's memory to those of all other devices in the job. Each gets the same bits. Every device
/// must make the same calls in the same order.
class Reducer {
 public:
  virtual ~Reducer() = default;

  /// Queued on the device's back end, like its own operations.
  virtual void sum(float* values, int size) = 0;
  virtual void sum(double* values, int size) = 0;

  /// Runs work that sums. If the job fails meanwhile, the sums give up, and this throws.
  virtual void supervise(const std::function<void()>& work) { work(); }
  /// Call the first before replaying recorded work, and the second at the start of that work. Until the device gets
  /// there it counts as waiting, since a launch can block on another device's sum.
  virtual void expect_start() {}
  virtual void queue_start() {}
  /// Makes this device's sums give up now. Safe from any thread.
  virtual void cancel() {}
};

}  // namespace shoal::distributed
