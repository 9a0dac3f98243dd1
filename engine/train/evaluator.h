#pragma once

#include <shoal/evaluate.h>

#include <deque>

#include "engine/algorithms/stand_in.h"
#include "engine/settings/settings.h"

namespace shoal::engine {

struct Estimate {
  double mean;
  double error;  // its standard error; NaN for a single sample
};

Estimate estimate_of(std::span<const double> samples);

/// Some agents of one of a config's policies, and the weights that act for them.
struct Seat {
  Side agents;
  const PolicySettings* player;  // may be null for random actions
  int set = 0;                   // of the player's weights
};

/// A seat for each set of the player's weights that these agents need.
std::vector<Seat> seats_of(Side agents, const PolicySettings* player);

/// Plays one episode in each environment of a shard, and adds up the results. Episode i is environment i's first, so
/// it does not depend on how many are played at once.
class Evaluator {
 public:
  /// Called before the first step and after each, with the steps taken. Returns whether to go on.
  using Spectator = std::function<bool(int steps)>;

  /// How many episodes to play side by side, if memory allows.
  static int envs_for(const Settings& settings, int episodes);

  /// The settings, the queue and the seats' players must outlive it. Between them the seats have every agent once. By
  /// default the config's own policies take them.
  Evaluator(const Settings& settings, kernels::Backend backend, int envs, bool greedy, std::vector<Seat> seats = {});

  /// Forgets the episodes so far, and plays `episodes` that `play` never does, with a copy of `models`, by seat.
  Evaluation play_held_out(const std::vector<const Model*>& models, int episodes);
  /// Forgets the episodes so far. What `play` then calls episode 0 was episode `first`.
  void start_at(int first);
  /// Plays episodes [first, first + count).
  /// `overrule` is called before each step, once its actions are chosen.
  void play(int first, int count, const Spectator& spectator = {}, const std::function<void()>& overrule = {});
  Evaluation result() const;
  /// This result less the other's, whose episodes are as many.
  Evaluation result_less(const Evaluator& baseline) const;

  /// It has an agent set for each policy.
  const Shard& shard() const { return shard_; }
  /// By episode, for each of the environment's `metric_names`.
  const std::vector<std::vector<float>>& metrics() const { return metrics_; }
  /// The mean return of the agents of some seats.
  double return_so_far(Side agents, int episode) const;
  double return_so_far(int policy, int episode) const {
    return return_so_far({policy, {0, agents_of(policy)}}, episode);
  }

 private:
  struct Player {
    Seat seat = {};
    std::optional<Model> model;
    std::optional<StandIn> network;
    kernels::Buffer<std::uint8_t> playing, acting;  // [row]; empty where it has all its policy's agents
    std::vector<double> returns;                    // by episode: its agents' share of the policy's mean
  };

  int agents_of(int policy) const { return settings_.policies[policy].agent_set.agents; }
  std::vector<double> returns_of(int policy) const;
  void add_player(const Seat& seat);
  void act(int policy, int step) const;
  void add_rewards(int policy, int step, int first, int count);
  /// Checks the observations of the agents that are about to act, in the first `count` environments.
  void expect_finite_observations(int agent_set, int step, int count);
  [[noreturn]] void refuse(const std::string& what, double value, int env, int step) const;

  const Settings& settings_;
  bool greedy_;
  int first_env_ = 0;  // of episode 0
  Shard shard_;
  std::deque<Player> players_;       // by seat
  std::vector<std::int64_t> exits_;  // by policy
  kernels::Buffer<int> found_;
  std::int64_t steps_ = 0;
  std::vector<std::vector<float>> metrics_;
};

}  // namespace shoal::engine
