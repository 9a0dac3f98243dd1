#pragma once

#include "kernels/device/prelude.h"

namespace shoal::kernels {

/// Whether the sets are sound, and lie one after another within an observation.
inline bool fit_in(const std::vector<EntitySet>& sets, int observation_size) {
  std::int64_t end = 0;
  for (const EntitySet& set : sets) {
    if (set.first < end || set.count < 0 || set.size <= 0 || set.presence < -1 || set.presence >= set.size)
      return false;
    end = set.first + std::int64_t{set.count} * set.size;
  }
  return end <= observation_size && sets.size() <= detail::kMaxEntitySets;
}

}  // namespace shoal::kernels
