// Shards for stepping without a learner, with a set of arrays for each group.
#pragma once

#include <deque>

#include "engine/cluster/memory_plan.h"
#include "engine/sim/shard.h"

namespace shoal::engine {

inline std::deque<Shard> shards_by_group(const Settings& settings, kernels::Backend backend,
                                         const std::vector<kernels::IndexRange>& ranges) {
  std::deque<Shard> shards;
  for (const kernels::IndexRange envs : ranges) {
    shards.emplace_back(backend, settings.environment, agent_set_per_group(settings.environment->spec),
                        Shard::Options{.envs = envs, .seed = settings.seed});
  }
  return shards;
}

/// Settles and returns `num_envs` for `shards_by_group`, with room for `host_copies` copies of the arrays on the host.
inline int plan_by_group(Job& job, Settings& settings, double host_copies = 0) {
  const auto footprint = [&](DryRun& device, const auto& ranges, int) {
    shards_by_group(settings, device.backend(), ranges);
    device.add_host_copies(host_copies * device.needs().buffers);
  };
  settings.set_num_envs(plan_envs(job, settings, footprint));
  return settings.num_envs;
}

}  // namespace shoal::engine
