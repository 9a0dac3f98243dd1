#include "engine/algorithms/stage_timer.h"

#include <numeric>
#include <utility>

namespace shoal::engine {

void StageTimer::run(bool timed, const std::function<void()>& work) {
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

kernels::Stage StageTimer::enter(kernels::Stage stage) {
  if (stage != stage_) backend_.queue.switch_stage(stage, timed_ ? clock_.data() : nullptr);
  return std::exchange(stage_, stage);
}

std::vector<StageShare> StageTimer::shares() const {
  const kernels::StageClock clock = clock_.download(backend_).front();
  const double total = std::accumulate(std::begin(clock.nanoseconds), std::end(clock.nanoseconds), 0.0);
  std::vector<StageShare> shares;
  for (int stage = 0; stage < kernels::kStages; ++stage) {
    if (clock.nanoseconds[stage] > 0)
      shares.push_back({kernels::kStageNames[stage], static_cast<double>(clock.nanoseconds[stage]) / total});
  }
  return shares;
}

}  // namespace shoal::engine
