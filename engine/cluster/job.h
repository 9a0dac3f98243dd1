#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "engine/cluster/collectives.h"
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

/// Places this process's part of a run: it opens the devices that it takes, and joins them to all the others.
/// memory_plan.h then says how many environments they have room for.
class Job {
 public:
  enum class Scope {
    kOneShard,  // on the first device
    kProcess,   // every device of this process, working alone
    kRanks,     // also the devices of the launch's other ranks
    kTraining,  // as kRanks, with all-reduces over all devices
  };

  struct Options {
    Scope scope;
    std::shared_ptr<World> world = {};  // if null, the ranks meet in the working directory
    int sweep_runs = 0;                 // how many runs of this size share a device, each with its own threads
  };

  Job(const Settings& settings, const Options& options);

  DeviceSet& devices() { return *devices_; }
  kernels::Backend first_backend() const { return (*devices_)[0]; }
  Collectives& collectives() { return *collectives_; }
  const Group& group() const { return group_; }
  int rank() const { return group_.rank; }
  /// Over all ranks.
  int device_count() const { return sharding_.devices; }
  int sweep_runs() const { return options_.sweep_runs; }
  std::vector<kernels::IndexRange> shards(int device, int num_envs) const {
    return sharding_.of_device(rank() + device, num_envs);
  }
  /// Where `num_envs` environments run, and why.
  std::string describe(int num_envs) const;

 private:
  void open_devices(const Settings& settings, const Machine& machine);

  Options options_;
  Group group_;
  Sharding sharding_;
  std::optional<Pinning> pinning_;
  std::optional<DeviceSet> devices_;
  std::optional<Collectives> collectives_;
};

}  // namespace shoal::engine
