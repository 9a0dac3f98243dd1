#pragma once

#include <shoal/benchmark.h>

#include "kernels/device/backend.h"

namespace shoal::engine {

/// Labels the work that a device is given by its stage, for profilers, and times the stages on request.
class StageTimer {
 public:
  explicit StageTimer(kernels::Backend backend) : backend_(backend), clock_(backend, 1) {}

  /// Runs `work`, which names its stages with `enter`. Timing adds a small kernel for each stage.
  void run(bool timed, const std::function<void()>& work);
  /// Returns the previous stage.
  kernels::Stage enter(kernels::Stage stage);
  /// Each stage's share of all timed work so far. Stages that took no time are left out.
  std::vector<StageShare> shares() const;

 private:
  kernels::Backend backend_;
  kernels::Buffer<kernels::StageClock> clock_;
  kernels::Stage stage_ = kernels::kStages;
  bool timed_ = false;
};

}  // namespace shoal::engine
