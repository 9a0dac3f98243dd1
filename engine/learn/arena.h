#pragma once

#include <shoal/evaluate.h>

#include <deque>

#include "config/settings.h"
#include "learn/model.h"
#include "sim/shard.h"

namespace shoal::learn {

/// Plays one episode in each environment of a shard, and adds up the results. Episode i is environment i's first, so
/// it does not depend on how many are played at once.
class Arena {
 public:
  /// Called before the first step and after each, with the steps taken. Returns whether to go on.
  using Spectator = std::function<bool(int steps)>;

  /// The settings and the back end must outlive it.
  Arena(const config::Settings& settings, kernels::Backend& backend, int envs, bool greedy);

  /// Plays episodes [first, first + count).
  void play(int first, int count, const Spectator& spectator = {});
  Evaluation result() const;

  /// It has a team for each policy.
  const sim::Shard& shard() const { return shard_; }
  double return_so_far(int policy, int episode) const { return players_[policy].returns[episode]; }

 private:
  struct Player {
    std::optional<Model> model;
    std::unique_ptr<kernels::Network> network;  // null for a random policy
    kernels::Buffer<float> memory;
    std::vector<double> returns;  // by episode
    std::int64_t exits = 0;
  };

  void act(int team, int step);
  /// Of the first `count` environments, where the agent is about to act.
  void expect_finite_observations(int team, int step, int count);
  [[noreturn]] void refuse(const std::string& what, double value, int env, int step) const;

  const config::Settings& settings_;
  bool greedy_;
  sim::Shard shard_;
  std::deque<Player> players_;  // by policy
  kernels::Buffer<int> found_;
  std::int64_t steps_ = 0;
  std::map<std::string, double> metric_sums_;
};

}  // namespace shoal::learn
