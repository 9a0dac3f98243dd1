#pragma once

#include <set>

#include "engine/cluster/device_set.h"
#include "engine/cluster/group.h"

namespace shoal::engine {

/// The sizes of all the all-reduces that a job makes, by type of value.
struct SumSizes {
  std::set<int> floats = {};
  std::set<int> doubles = {};
};

/// Joins this process's devices to each other and to those of the other ranks. All ranks must make the same calls.
class Collectives {
 public:
  /// `world` is null for a process that works alone. With an NCCL id in the group, the devices sum over NCCL.
  Collectives(DeviceSet& devices, const Group& group, World* world);
  ~Collectives();

  /// Null where there is nobody to sum with.
  Reducer* reducer(int device) const { return reducers_[device].get(); }
  /// Runs `work(index)` for every device at once. A failure anywhere in the job ends the work on every device.
  void on_each_device(const std::function<void(int)>& work);
  /// Every rank's values, one rank after another.
  std::vector<double> gather(const std::vector<double>& own);
  bool any_rank(bool condition) { return std::ranges::max(gather({condition ? 1.0 : 0.0})) > 0; }
  /// Runs a sum of each size ahead of time: NCCL picks an algorithm by size, and connects and allocates on first use.
  void warm_up(const SumSizes& sizes);

 private:
  static constexpr std::size_t kMostGathered = 6;

  DeviceSet& devices_;
  const Group& group_;
  std::vector<std::unique_ptr<Reducer>> reducers_;  // by device
  kernels::Buffer<double> gathered_;
};

}  // namespace shoal::engine
