#pragma once

#include <shoal/benchmark.h>

#include <numeric>
#include <utility>

#include "kernels/device/backend.h"

namespace shoal::engine {

/// Labels the work that a device is given by its stage, for profilers, and times the stages on request.
class StageTimer {
 public:
  explicit StageTimer(kernels::Backend backend) : backend_(backend), clock_(backend, 1) {}

  /// Runs `work`, which names its stages with `enter`. Timing adds a small kernel for each stage.
  void run(bool timed, const std::function<void()>& work) {
    timed_ = timed;
    try {
      work();
    } catch (...) {
      timed_ = false;
      enter(kernels::kStages);
      throw;
    }
    enter(kernels::kStages);
  }

  /// Returns the previous stage.
  kernels::Stage enter(kernels::Stage stage) {
    if (stage != stage_) backend_.queue.switch_stage(stage, timed_ ? clock_.data() : nullptr);
    return std::exchange(stage_, stage);
  }

  /// Each stage's share of all timed work so far. Stages that took no time are left out.
  std::vector<StageShare> shares() const {
    const kernels::StageClock clock = clock_.download(backend_).front();
    const double total = std::accumulate(std::begin(clock.nanoseconds), std::end(clock.nanoseconds), 0.0);
    std::vector<StageShare> shares;
    for (int stage = 0; stage < kernels::kStages; ++stage) {
      if (clock.nanoseconds[stage] > 0)
        shares.push_back({kernels::kStageNames[stage], static_cast<double>(clock.nanoseconds[stage]) / total});
    }
    return shares;
  }

 private:
  kernels::Backend backend_;
  kernels::Buffer<kernels::StageClock> clock_;
  kernels::Stage stage_ = kernels::kStages;
  bool timed_ = false;
};

}  // namespace shoal::engine
