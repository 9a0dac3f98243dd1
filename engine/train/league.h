#pragma once

#include <deque>

#include "engine/algorithms/stand_in.h"
#include "engine/settings/settings.h"
#include "engine/train/ratings.h"

namespace shoal::engine {

/// One device's copy of a pool of frozen opponents, and their matches in its shards. The pool has a slot for each
/// snapshot and one more, in which the oldest finishes its episodes before it is replaced. The saved opponents follow.
class League {
 public:
  /// The settings and the shards must outlive it. `first_step` is on the device, as in ActionNoise.
  League(const Settings& settings, const Peers& peers, const std::deque<Shard>& shards,
         const std::uint32_t* first_step);

  /// Uploads the saved opponents.
  void start() const;
  /// Takes a snapshot of `models`, which are by policy, if one is due, and uploads the odds of the next iteration.
  void prepare(std::int64_t iterations, const std::vector<const Model*>& models);

  // Within a step of a shard's rollout: before any policy acts, after the policy has, and after the environment's step.
  void seat(int shard, int step) const;
  void act(int shard, int policy, const kernels::ActBatch& batch) const;
  void settle(int shard, int step) const;
  /// For SumEpisodes.
  const std::uint8_t* episode_weights(int shard, int policy) const {
    return tables_[shard].episode_weights[policy].data();
  }

  /// Queues the totals of the rollouts' games.
  void tally() const;
  /// Takes in those totals. Returns the learners' rating, unless there are no snapshots to rate them against.
  std::optional<double> finish_iteration();

  void add_to(StateDict& state_dict);
  /// After a restore.
  void refresh() const;

 private:
  /// One policy's weights in one slot.
  struct Opponent {
    Opponent(kernels::Backend backend, const Architecture& architecture, int slot)
        : slot(slot), model(backend, architecture) {}

    int slot;
    Model model;
    std::vector<StandIn> stand_ins;  // by shard
  };

  /// What one shard keeps.
  struct Table {
    kernels::Buffer<kernels::Match> matches;                                // [env]
    kernels::Buffer<std::int16_t> pairings;                                 // [step][env]
    kernels::Buffer<kernels::Outcome> outcomes;                             // [step][env]
    std::vector<kernels::Buffer<std::uint8_t>> stand_ins, episode_weights;  // by policy; see SideRows
  };

  kernels::Sides sides_at(int shard, int step) const;
  /// The slots that an episode may draw in the iteration under way, with the latest snapshot first.
  std::vector<int> open_slots() const;
  std::vector<float> odds_of(int learner) const;

  const Settings& settings_;
  const LeagueSettings& league_;
  kernels::Backend backend_;
  const std::deque<Shard>& shards_;
  const std::uint32_t* first_step_;
  int snapshot_slots_, slots_, learners_;
  std::deque<std::deque<Opponent>> pool_;  // by policy
  std::vector<Table> tables_;              // by shard
  kernels::Buffer<float> odds_;            // [learner][slot]
  kernels::Buffer<Tally> new_games_;       // [learner][slot]
  ShardSum<Tally> sum_games_;
  std::int64_t snapshots_taken_ = 0;
  std::vector<Tally> games_;     // [learner][slot], with the older ones faded
  std::vector<double> ratings_;  // of each snapshot's slot, and then of the learners
};

}  // namespace shoal::engine
