#pragma once

#include <shoal/evaluate.h>

#include <deque>

#include "engine/algorithms/actor.h"
#include "engine/settings/settings.h"

namespace shoal::engine {

/// Plays one episode in each environment of a shard, and adds up the results. Episode i is environment i's first, so
/// it does not depend on how many are played at once.
class Evaluator {
 public:
  /// Called before the first step and after each, with the steps taken. Returns whether to go on.
  using Spectator = std::function<bool(int steps)>;

  /// How many episodes to play side by side, if memory allows.
  static int envs_for(const Settings& settings, int episodes);

  /// The settings and the queue must outlive it.
  Evaluator(const Settings& settings, kernels::Backend backend, int envs, bool greedy);

  /// Forgets the episodes so far, and plays `episodes` that `play` never does, with a copy of each policy's `models`.
  Evaluation play_held_out(const std::vector<const Model*>& models, int episodes);
  /// Plays episodes [first, first + count).
  void play(int first, int count, const Spectator& spectator = {});
  Evaluation result() const;

  /// It has an agent set for each policy.
  const Shard& shard() const { return shard_; }
  double return_so_far(int policy, int episode) const { return players_[policy].returns[episode]; }

 private:
  struct Player {
    std::optional<Model> model;
    std::optional<Actor> actor;
    std::vector<double> returns;  // by episode
    std::int64_t exits = 0;
  };

  /// Checks the observations of the agents that are about to act, in the first `count` environments.
  void expect_finite_observations(int agent_set, int step, int count);
  [[noreturn]] void refuse(const std::string& what, double value, int env, int step) const;

  const Settings& settings_;
  bool greedy_;
  int first_env_ = 0;  // of episode 0
  Shard shard_;
  std::deque<Player> players_;  // by policy
  kernels::Buffer<int> found_;
  std::int64_t steps_ = 0;
  std::map<std::string, double> metric_sums_;
};

}  // namespace shoal::engine
