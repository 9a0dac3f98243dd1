#pragma once

#include <deque>

#include "learn/learner.h"
#include "learn/weights_file.h"

namespace shoal::learn {

class Diverged : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// One device's part in a training run: some shards of the environments, and a replica of every policy.
class Worker {
 public:
  /// The settings and the back end must outlive it. A policy that `weights` lacks starts at zero, which will do for
  /// counting memory.
  Worker(const config::Settings& settings, const WeightsByName& weights, kernels::Backend& backend,
         const std::vector<kernels::IndexRange>& shards, distributed::Reducer* reducer);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;

  /// Call before the first iteration of either kind: timing the stages slows a GPU a little. Every device of a job
  /// must finish it before any goes on.
  void record(bool timed = false);
  std::vector<StageShare> stage_shares() const { return stages_.shares(); }
  /// `iteration` counts those before it. Leaves the counts of the metrics to the caller. Where a loss or a weight turns
  /// out not to be finite, it puts back the last good weights and throws Diverged.
  Metrics iterate(std::int64_t iteration, bool timed = false);
  /// As it is after that many iterations.
  Inventory inventory(std::int64_t iterations);
  /// `fill` must write each item that it is given.
  void restore(std::int64_t iterations, const std::function<void(const Inventory::Item&)>& fill);
  WeightsByName download_weights() const;
  const Experience& experience(std::size_t policy, std::size_t shard) const { return policies_[policy].shards[shard]; }
  /// A line for each policy.
  std::string describe_policies() const;

 private:
  struct Replica {
    const config::PolicySettings& settings;
    std::optional<Model> model = {};
    std::vector<Experience> shards = {};
    std::unique_ptr<Learner> learner = {};
    std::optional<Model> before_update = {};
    std::optional<Model> proven = {};  // from an iteration earlier: it has acted, and given a finite loss
  };

  /// All that comes back to the host, for each policy, and then for each of the environment's metrics.
  struct Report {
    kernels::EpisodeSums episodes;
    UpdateReport learning;
    int has_bad_weight, has_bad_observation;
  };

  void collect_rollout(std::size_t shard);
  void queue_iteration();
  [[noreturn]] void give_up(const std::string& reason) const;
  void expect_finite(const Replica& policy, const Report& report, std::int64_t iteration) const;

  const config::Settings& settings_;
  kernels::Backend& backend_;
  distributed::Reducer* reducer_;  // may be null
  StageTimer stages_;
  std::deque<sim::Shard> shards_;
  std::deque<Replica> policies_;
  kernels::Buffer<std::uint32_t> first_step_;
  kernels::Buffer<Report> reports_;
  ShardStatistics<kernels::EpisodeSums> sum_episodes_;
  kernels::Buffer<kernels::RunningEpisode> idle_episodes_;  // [env], for scanning metrics, which carry no sum over
  std::function<void()> replay_, timed_replay_;
};

/// Every policy that is not random.
WeightsByName starting_weights(const config::Settings& settings);

}  // namespace shoal::learn
