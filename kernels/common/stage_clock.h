#pragma once

#include "common/prelude.h"

namespace shoal::kernels {

enum Stage { kActing, kSimulating, kAdvantages, kGradient, kAllReduce, kOptimizer, kOtherWork, kStages };

/// Adds up where a device's time goes, on that device.
struct StageClock {
  /// kStages stops it.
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
