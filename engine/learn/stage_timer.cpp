#include "learn/stage_timer.h"

#include <array>
#include <numeric>
#include <utility>

namespace shoal::learn {
namespace {

constexpr std::array<const char*, kernels::kStages> kNames{"act",        "step",      "advantages", "gradient",
                                                           "all_reduce", "optimizer", "other"};

/// Runs `work`, and `finish` even if that throws.
void ending_with(const auto& work, const auto& finish) {
  try {
    work();
  } catch (...) {
    finish();
    throw;
  }
  finish();
}

}  // namespace

std::function<void()> StageTimer::record(const char* name, bool timed, const std::function<void()>& work) {
  const auto staged = [this, timed, work] {
    timed_ = timed;
    work();
    if (timed) backend_.switch_stage(clock_.data(), kernels::kStages);
  };
  const auto leave = [this] {
    timed_ = false;
    enter(kernels::kStages);
  };
  return [this, name, replay = backend_.record([=] { ending_with(staged, leave); })] {
    backend_.push_label(name);
    ending_with(replay, [this] { backend_.pop_label(); });
  };
}

kernels::Stage StageTimer::enter(kernels::Stage stage) {
  const kernels::Stage before = std::exchange(stage_, stage);
  if (stage == before) return before;
  if (before != kernels::kStages) backend_.pop_label();
  if (stage != kernels::kStages) backend_.push_label(kNames[stage]);
  if (timed_) backend_.switch_stage(clock_.data(), stage);
  return before;
}

std::vector<StageShare> StageTimer::shares() const {
  const kernels::StageClock clock = clock_.download(backend_).front();
  const double total = std::accumulate(std::begin(clock.nanoseconds), std::end(clock.nanoseconds), 0.0);
  std::vector<StageShare> shares;
  for (int stage = 0; stage < kernels::kStages; ++stage) {
    if (clock.nanoseconds[stage] > 0)
      shares.push_back({kNames[stage], static_cast<double>(clock.nanoseconds[stage]) / total});
  }
  return shares;
}

}  // namespace shoal::learn
