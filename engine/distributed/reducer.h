#pragma once

namespace shoal::distributed {

/// Adds a vector in one device's memory to those of all other devices in the job. Each gets the same bits. Every device
/// must make the same calls in the same order.
class Reducer {
 public:
  virtual ~Reducer() = default;

  /// Queued on the device's back end, like its own operations.
  virtual void sum(float* values, int size) = 0;
  virtual void sum(double* values, int size) = 0;

  /// Bracket work that sums. If the others do not take part in time, the sums give up, and `finish` throws.
  virtual void start() {}
  virtual void finish() {}
  /// Makes this device's sums give up now. Safe from any thread.
  virtual void cancel() {}
};

}  // namespace shoal::distributed
