// Shards for stepping without a learner, with a set of arrays for each group.
#pragma once

#include <deque>

#include "distributed/job.h"
#include "sim/shard.h"

namespace shoal::sim {

inline std::deque<Shard> shards_by_group(const config::Settings& settings, kernels::Backend& backend,
                                         const std::vector<kernels::IndexRange>& ranges) {
  std::deque<Shard> shards;
  for (const kernels::IndexRange envs : ranges) {
    shards.emplace_back(backend, settings.environment, team_per_group(settings.environment->spec),
                        Shard::Options{.envs = envs, .seed = settings.seed});
  }
  return shards;
}

inline distributed::Footprint footprint_by_group(const config::Settings& settings) {
  return [&](kernels::Backend& backend, const auto& ranges, int) { shards_by_group(settings, backend, ranges); };
}

}  // namespace shoal::sim
