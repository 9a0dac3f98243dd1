#pragma once

#include <shoal/run.h>

#include "engine/cluster/world.h"
#include "engine/train/fingerprints.h"

namespace shoal::engine {

/// An independent run for each of `seeds`. The seeds are divided among the ranks, and then among each rank's devices.
std::vector<Run> train_seeds(const Settings& settings, const Fingerprints& fingerprints, const RunOptions& options,
                             World& world);

}  // namespace shoal::engine
