#pragma once

#include <array>

#include "kernels/device/prelude.h"

namespace shoal::kernels {

enum Stage { kActing, kSimulating, kAdvantages, kGradient, kAllReduce, kOptimizer, kOtherWork, kStages };

inline constexpr std::array<const char*, kStages> kStageNames{"act",        "step",      "advantages", "gradient",
                                                              "all_reduce", "optimizer", "other"};

/// Adds up where a device's time goes, on that device.
struct StageClock {
  /// Switching to kStages stops the clock.
  SHOAL_FN void switch_to(Stage next, std::uint64_t now) {
    if (since != 0 && stage != kStages) nanoseconds[stage] += now - since;
    stage = next;
    since = now;
  }

  std::uint64_t nanoseconds[kStages];
  std::uint64_t since;
  Stage stage;
};

}  // namespace shoal::kernels
