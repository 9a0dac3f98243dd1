#pragma once

#include "engine/train/evaluator.h"
#include "engine/train/training.h"

namespace shoal::engine {

/// Plays the episodes on the job's first device, as many at once as fit. Returns null if `stop` was set meanwhile.
std::unique_ptr<Evaluator> play_episodes(const Settings& settings, Job& job, const EvalOptions& options,
                                         const std::vector<Seat>& seats = {});

}  // namespace shoal::engine
