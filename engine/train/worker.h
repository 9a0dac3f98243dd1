#pragma once

#include <deque>

#include "engine/train/league.h"
#include "engine/train/metric_sums.h"

namespace shoal::engine {

class Diverged : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// One device's part in a training run: some shards of the environments, and a replica of every policy.
class Worker {
 public:
  /// It only allocates. The settings and the queue must outlive it.
  Worker(const Settings& settings, kernels::Backend backend, const std::vector<kernels::IndexRange>& shards,
         Reducer* reducer);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;

  /// Gives every policy that has weights its first weights.
  void start(const WeightsByName& weights);
  /// The work of one iteration, which `record` records.
  void queue_iteration(bool timed);
  /// Records the timed or the untimed iteration, before its first use; timing the stages slows a GPU a little. Every
  /// device of a job must finish this call before any device goes on.
  void record(bool timed = false);
  std::vector<StageShare> stage_shares() const { return stages_.shares(); }
  /// `iteration` is the number completed. The caller fills in the metrics' step counts. If a loss or a weight turns out
  /// not to be finite, it restores the last good weights and throws Diverged.
  Metrics iterate(std::int64_t iteration, bool timed = false);
  /// The worker's state after `iterations` iterations.
  StateDict state_dict(std::int64_t iterations);
  /// `fill` must write each item that it is given.
  void restore(std::int64_t iterations, const std::function<void(const StateDict::Item&)>& fill);
  WeightsByName download_weights() const;
  /// Each set of weights of each policy; null where it has none.
  std::vector<const Model*> models() const;
  const Actor& actor(std::size_t replica, std::size_t shard) const { return replicas_[replica].actors[shard]; }
  /// A line for each policy.
  std::string describe_policies() const;

 private:
  /// One set of weights: a policy's, or one agent's where each has a network.
  struct Replica {
    Replica(const PolicySettings& settings, std::string name, const RunPlan& run)
        : settings(settings), name(std::move(name)), run(run) {}

    const PolicySettings& settings;
    std::string name;
    RunPlan run;  // with the seed of its agent set
    std::optional<Model> model;
    std::vector<Actor> actors;  // by shard
    std::unique_ptr<Learner> learner;
    std::optional<Model> before_update;
    std::optional<Model> last_good;  // an iteration older than `before_update`: it has acted, and given a finite loss
  };

  struct Policy {
    kernels::IndexRange replicas;
    std::vector<kernels::Buffer<kernels::RunningEpisode>> episodes;  // by shard
  };

  /// What an iteration downloads. There is a Report for each replica, and then room for the MetricSums. A policy's
  /// first also has its episodes and its observations' flag.
  struct Report {
    kernels::EpisodeSums episodes;
    UpdateReport learning;
    int has_bad_weight, has_bad_observation;
  };

  void add_shards(const std::vector<kernels::IndexRange>& shards);
  void add_replica(int policy, int set, int agent_set);
  /// Calls `work(replica, its report)` for each of a policy's replicas, in shared launches.
  void for_replicas(kernels::IndexRange replicas, const std::function<void(const Replica&, Report&)>& work) const;
  void collect_rollout(int shard);
  void sum_episodes(int policy);
  void add_shaped_rewards(const AgentArrays& arrays) const;
  void learn();
  /// Whether the policy learns, but not in this iteration, since it is another's turn.
  bool rests(int policy, std::int64_t iteration) const;
  PolicyMetrics metrics_of(int policy, std::span<const Report> reports, std::int64_t iteration) const;
  [[noreturn]] void give_up(const std::string& reason) const;
  void expect_finite(const Replica& replica, const Report& report, std::int64_t iteration) const;

  const Settings& settings_;
  kernels::Backend backend_;
  Reducer* reducer_;  // null where this is the only device
  StageTimer stages_;
  std::deque<Shard> shards_;
  std::deque<Replica> replicas_;
  std::vector<Policy> policies_;
  std::optional<League> league_;
  std::vector<PolicyView> views_;
  kernels::Buffer<std::uint32_t> first_step_;
  kernels::Buffer<float> shaping_weight_;  // empty without shaped rewards
  kernels::Buffer<Report> reports_;
  ShardSum<kernels::EpisodeSums> sum_episodes_;
  std::unique_ptr<MetricSums> sum_metrics_;
  std::function<void()> replay_, timed_replay_;
};

/// The initial weights of every policy that has any.
WeightsByName starting_weights(const Settings& settings);

}  // namespace shoal::engine
