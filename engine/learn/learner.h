// What every algorithm is made of.
#pragma once

#include <shoal/metrics.h>

#include "learn/experience.h"
#include "learn/shard_sum.h"

namespace shoal::learn {

/// What an update leaves on the device, for its metrics.
struct UpdateReport {
  kernels::AdvantageSums advantages;
  kernels::UpdateSums actor, critics;  // one optimizer for both uses the first
};

/// A policy on one device. All of it must outlive the learner.
struct Pupil {
  const config::Settings& run;
  const config::PolicySettings& policy;
  const Model& model;
  std::span<const Experience> shards;
  Peers peers;
};

/// Trains one policy on one device's shards.
class Learner {
 public:
  virtual ~Learner() = default;

  /// Sets the scheduled values. `iteration` counts those before it. The other calls only queue work.
  virtual void prepare(std::int64_t iteration) = 0;
  /// May change the actions that the actor has chosen.
  virtual void explore(std::size_t /*shard*/, const kernels::ActBatch& /*batch*/) const {}
  /// Learns from the shards' rollouts. `report` is on the device, and zeroed.
  virtual void update(UpdateReport* report) const = 0;
  virtual UpdateMetrics metrics(const UpdateReport& report) const = 0;
  /// Its own state, as it is after that many iterations.
  virtual void list(Inventory& inventory, const std::string& name, std::int64_t iterations) const = 0;
};

std::unique_ptr<Learner> make_ppo(const Pupil& pupil);
std::unique_ptr<Learner> make_ddpg(const Pupil& pupil);

/// Adam on a range of the parameters, with the gradient summed over all shards of all devices.
class Optimizer {
 public:
  Optimizer(const Pupil& pupil, kernels::IndexRange parameters);

  void prepare(const kernels::Schedule& schedule);
  const kernels::Schedule& schedule() const { return schedule_; }
  const kernels::Schedule* device_schedule() const { return device_schedule_.data(); }

  /// Queues `write(shard, gradient)` for each shard, and the sum. Returns the step that the kernels are to take with
  /// it.
  kernels::AdamStep gather(int update, kernels::UpdateSums* sums, const std::function<void(int, float*)>& write) const;
  void list(Inventory& inventory, const std::string& name) const;

 private:
  kernels::Backend& backend_;
  StageTimer& stages_;
  const config::AdamSettings& settings_;
  const kernels::NetworkShape& shape_;
  kernels::IndexRange range_;
  float* parameters_;
  kernels::Schedule schedule_{};
  kernels::Buffer<kernels::Schedule> device_schedule_;
  kernels::Buffer<float> gradient_, first_moment_, second_moment_;
  ShardSum<float> sum_gradients_;
};

/// Keeps a model's normaliser in step with what all shards have observed.
class InputStatistics {
 public:
  explicit InputStatistics(const Pupil& pupil);

  void update() const;

 private:
  Pupil pupil_;
  int size_;
  kernels::Buffer<kernels::ShiftedSums> sums_;
  ShardStatistics<kernels::ShiftedSums> sum_shards_;
};

/// A loss term's mean over the samples of an iteration's updates.
inline double mean_of(const kernels::UpdateSums& sums, int term) {
  return sums.terms[term] / std::max(sums.terms[kernels::kSampleCount], 1.0);
}

inline double mean_gradient_norm(const kernels::UpdateSums& sums) {
  return sums.gradient_norm / std::max(sums.updates, 1.0);
}

/// `sums` holds the critic's errors in the place of advantages.
inline double explained_variance(const kernels::AdvantageSums& sums) {
  const double total = sums.variance(sums.target, sums.target_squares);
  return total > 0 ? 1 - sums.variance(sums.advantage, sums.advantage_squares) / total : 0;
}

}  // namespace shoal::learn
