#pragma once

#include <shoal/benchmark.h>

#include "backend.h"

namespace shoal::learn {

/// Labels the work that a device is given by its stage, for profilers, and times the stages on request.
class StageTimer {
 public:
  explicit StageTimer(kernels::Backend& backend) : backend_(backend), clock_(backend, 1) {}

  /// Records `work`, which names its stages with `enter`. Timing adds a small kernel for each.
  std::function<void()> record(const char* name, bool timed, const std::function<void()>& work);
  /// Returns the stage before.
  kernels::Stage enter(kernels::Stage stage);
  /// Of all timed work so far. Stages that took no time are left out.
  std::vector<StageShare> shares() const;

 private:
  kernels::Backend& backend_;
  kernels::Buffer<kernels::StageClock> clock_;
  kernels::Stage stage_ = kernels::kStages;
  bool timed_ = false;
};

}  // namespace shoal::learn
