#pragma once

#include <deque>

#include "engine/algorithms/weights_file.h"
#include "engine/settings/settings.h"
#include "kernels/sim/episodes.h"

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

  /// Gives every policy that has a network its first weights.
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
  /// By policy; null for a random one.
  std::vector<const Model*> models() const;
  const Actor& actor(std::size_t policy, std::size_t shard) const { return policies_[policy].actors[shard]; }
  /// A line for each policy.
  std::string describe_policies() const;

 private:
  struct Replica {
    explicit Replica(const PolicySettings& settings) : settings(settings) {}

    const PolicySettings& settings;
    std::optional<Model> model;
    std::vector<Actor> actors;                                       // by shard
    std::vector<kernels::Buffer<kernels::RunningEpisode>> episodes;  // by shard
    std::unique_ptr<Learner> learner;
    std::optional<Model> before_update;
    std::optional<Model> last_good;  // an iteration older than `before_update`: it has acted, and given a finite loss
  };

  /// What an iteration downloads. There is a Report for each policy, and then for each of the environment's metrics.
  struct Report {
    kernels::EpisodeSums episodes;
    UpdateReport learning;
    int has_bad_weight, has_bad_observation;
  };

  void collect_rollout(int shard);
  /// `rewards` are [step][env][agent].
  void sum_episodes(int shard, int agents, const float* rewards, kernels::RunningEpisode* running, const Report& report,
                    kernels::EpisodeSums* sums) const;
  void add_shaped_rewards(const AgentArrays& arrays) const;
  void learn();
  [[noreturn]] void give_up(const std::string& reason) const;
  void expect_finite(const Replica& policy, const Report& report, std::int64_t iteration) const;

  const Settings& settings_;
  kernels::Backend backend_;
  Reducer* reducer_;  // null where this is the only device
  StageTimer stages_;
  std::deque<Shard> shards_;
  std::deque<Replica> policies_;
  std::vector<PolicyView> views_;
  kernels::Buffer<std::uint32_t> first_step_;
  kernels::Buffer<float> shaping_weight_;  // empty without shaped rewards
  kernels::Buffer<Report> reports_;
  ShardSum<kernels::EpisodeSums> sum_episodes_;
  kernels::Buffer<kernels::RunningEpisode> idle_episodes_;  // [env], scratch for summing the metrics
  std::function<void()> replay_, timed_replay_;
};

/// The initial weights of every policy that is not random.
WeightsByName starting_weights(const Settings& settings);

}  // namespace shoal::engine
