// A learner's interface, and the parts that learners are built from.
#pragma once

#include <shoal/metrics.h>

#include "engine/algorithms/actor.h"
#include "engine/algorithms/run_plan.h"
#include "engine/algorithms/shard_sum.h"
#include "kernels/nn/adam.h"

namespace shoal::engine {

/// Storage for the sums that an update leaves on the device. It is downloaded with an iteration's other results.
struct UpdateReport {
  template <class Sums>
  Sums& as() {
    static_assert(sizeof(Sums) <= sizeof(terms));
    return *reinterpret_cast<Sums*>(terms);
  }

  double terms[48];
};

/// Any policy of the run, on one device.
struct PolicyView {
  std::string name;
  bool learns;
  Model* model;                   // null for a random policy
  std::span<const Actor> actors;  // by shard
};

/// What a learner is given: one policy on one device. Everything that this refers to must outlive the learner.
struct LearnerContext {
  const RunPlan& run;
  Model& model;
  std::span<const Actor> actors;  // by shard
  Peers peers;
  std::span<const PolicyView> policies;  // this one among them
};

/// Trains one policy on one device's shards. Its constructor allocates, and queues no work. `act` and `update` are
/// recorded once and then replayed, so whatever changes between iterations must reach them through `prepare`.
class Learner {
 public:
  virtual ~Learner() = default;

  /// Called once the model holds its first weights.
  virtual void start() {}
  /// Uploads the scheduled values for the next iteration. `iterations` is the number completed.
  virtual void prepare(std::int64_t iterations) = 0;
  /// Chooses the actions of one step of a shard's rollout.
  virtual void act(int shard, kernels::ActBatch batch) = 0;
  /// Learns from the shards' rollouts. `report` is on the device, and zeroed.
  virtual void update(UpdateReport& report) = 0;
  virtual UpdateMetrics metrics(UpdateReport report) const = 0;
  /// Adds the learner's state to a checkpoint's StateDict. `iterations` is the number completed.
  virtual void add_to(StateDict& state_dict, const std::string& name, std::int64_t iterations) const = 0;
};

struct AdamSettings {
  Schedule learning_rate;
  kernels::AdamOptions options = {};
};

/// Adam on a range of the parameters, with the gradient summed over all shards of all devices.
class Optimizer {
 public:
  /// The gradients of the first `split` parameters and of the rest are clipped separately.
  Optimizer(const LearnerContext& context, const AdamSettings& settings, kernels::IndexRange parameters, int split = 0);

  void prepare(float learning_rate, std::int64_t updates_done);
  float learning_rate() const { return learning_rate_; }
  /// Queues `write(shard, gradient)` for each shard, the all-reduce, and Adam's step number `update` of this iteration.
  void step(int update, kernels::UpdateSums& sums, const std::function<void(int, float*)>& write) const;
  void add_to(StateDict& state_dict, const std::string& name) const;

 private:
  Peers peers_;
  Model& model_;
  const AdamSettings& settings_;
  kernels::IndexRange range_;
  int split_;
  float learning_rate_ = 0;
  kernels::Buffer<kernels::AdamSchedule> schedule_;
  kernels::Buffer<float> gradient_, first_moment_, second_moment_;
  ShardSum<float> sum_gradients_;
};

/// Keeps a model's normaliser in step with what all shards have observed.
class InputStatistics {
 public:
  explicit InputStatistics(const LearnerContext& context);

  void update() const;

 private:
  LearnerContext context_;
  int size_;
  kernels::Buffer<kernels::ShiftedSums> sums_;
  ShardSum<kernels::ShiftedSums> sum_shards_;
  kernels::SumColumns sum_columns_;
};

}  // namespace shoal::engine
