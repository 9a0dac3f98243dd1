#pragma once

#include <shoal/run.h>

#include "distributed/world.h"
#include "run/fingerprints.h"

namespace shoal::run {

/// An independent run for each of `seeds`. Ranks deal the seeds out, and a process its share among its devices.
std::vector<Run> train_seeds(const config::Settings& settings, const Fingerprints& fingerprints,
                             const RunOptions& options, distributed::World& world);

}  // namespace shoal::run
