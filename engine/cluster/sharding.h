#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "kernels/device/prelude.h"

namespace shoal::engine {

/// How the environments are cut into shards, and dealt out to the job's devices.
struct Sharding {
  /// The number of shards. None is empty, and every device gets a shard if there are enough environments.
  int count(int num_envs) const { return std::min(std::max(asked.value_or(1), devices), num_envs); }

  /// Shard i goes to device i % devices.
  std::vector<kernels::IndexRange> of_device(int device, int num_envs) const {
    std::vector<kernels::IndexRange> shards;
    for (int shard = device; shard < count(num_envs); shard += devices) {
      shards.push_back(kernels::even_part(num_envs, shard, count(num_envs)));
    }
    return shards;
  }

  std::optional<int> asked;
  int devices = 1;  // over all ranks
};

}  // namespace shoal::engine
