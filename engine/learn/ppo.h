#pragma once

#include <shoal/metrics.h>

#include "learn/experience.h"
#include "learn/shard_sum.h"

namespace shoal::learn {

/// Proximal policy optimisation of one policy, on one device's shards.
class Ppo {
 public:
  struct Sums {
    kernels::AdvantageSums advantages;
    kernels::UpdateSums updates;
  };

  /// All that is passed by reference must outlive it.
  Ppo(const config::PolicySettings& policy, std::uint64_t seed, const Model& model, std::span<const Experience> shards,
      const Peers& peers);

  /// Sets the scheduled values for the next update.
  void prepare(std::int64_t iteration, std::int64_t env_steps);
  /// Queues the update from the shards' rollouts. `sums` is on the device.
  void update(Sums* sums) const;
  UpdateMetrics metrics(const Sums& sums) const;

 private:
  /// The samples of one shard that count.
  struct Order {
    kernels::Buffer<int> live;  // empty where agents never leave
    kernels::Buffer<int> live_count;
    kernels::Buffer<int> shuffled;
  };

  void estimate_advantages(kernels::AdvantageSums* sums) const;
  void shuffle(int epoch) const;
  void take_step(int epoch, int minibatch, Sums* sums) const;
  void update_normalizer(const kernels::AdvantageSums* counted) const;

  kernels::Backend& backend_;
  const config::PolicySettings& policy_;
  std::uint64_t seed_;
  const Model& model_;
  std::span<const Experience> shards_;
  std::vector<Order> orders_;  // by shard
  kernels::Schedule schedule_{};
  kernels::Buffer<kernels::Schedule> device_schedule_;
  kernels::Buffer<float> gradient_, first_moment_, second_moment_;
  kernels::Buffer<kernels::ShiftedSums> observation_sums_;
  ShardSum<float> sum_gradients_;
  ShardStatistics<kernels::AdvantageSums> sum_advantages_;
  ShardStatistics<kernels::ShiftedSums> sum_observations_;
};

}  // namespace shoal::learn
