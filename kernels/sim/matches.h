// Who plays whom in each environment of a league. In every episode one side learns, and one opponent plays the others.
#pragma once

#include "kernels/device/backend.h"

namespace shoal::kernels {

inline constexpr int kMaxSides = 16;

/// One environment's episode in progress.
struct Match {
  static constexpr int kSelfPlay = -1;

  int games;     // that the environment has finished
  int is_drawn;  // whether `opponent` and `side` are this episode's
  int opponent;  // a slot of the pool, or kSelfPlay
  int side;      // the learner's
  float own_return, others_return;
};

/// One side's rows at one step. Its arrays are [env][stride], from its first agent.
struct SideRows {
  SHOAL_FN float mean_reward(int env) const {
    float total = 0;
    for (int row = env * stride; row < env * stride + agents; ++row) total += rewards[row];
    return total / to_float(agents);
  }

  int agents, stride;
  int learner;       // which of the policies that learn it belongs to, or -1
  int policy_sides;  // how many sides its policy has
  const float* rewards;
  std::uint8_t *active, *deciding;  // `deciding` is null without turns
  std::uint8_t* episode_weights;    // see SumEpisodes
  std::uint8_t* stand_ins;          // [opponent][playing, acting][env][stride], zeroed beforehand
};

struct Sides {
  int count;
  SideRows of[kMaxSides];
};

/// Before the agents act, draws an opponent for each new episode, and hands it its rows. An index is an environment.
struct SeatPlayers {
  Sides sides;
  Match* matches;
  int opponents, snapshots;  // the snapshots' slots come first, and hold only the policies that learn
  const float* odds;         // [learner][opponent], cumulative
  float self_play;
  std::uint64_t seed;
  int first_env;
  const std::uint32_t* first_step;
  int step;
  int count;

  SHOAL_FN void operator()(int env) const {
    if (matches[env].is_drawn == 0) draw(env, matches[env]);
    const Match match = matches[env];
    SHOAL_KEEP_LOOP
    for (int index = 0; index < sides.count; ++index) {
      const SideRows& side = sides.of[index];
      const bool is_taken = match.opponent != Match::kSelfPlay && index != match.side &&
                            (side.learner >= 0 || match.opponent >= snapshots);
      const int weight = is_taken ? 0 : match.opponent == Match::kSelfPlay ? 1 : side.policy_sides;
      const std::size_t rows = static_cast<std::size_t>(count) * side.stride;
      for (int row = env * side.stride; row < env * side.stride + side.agents; ++row) {
        side.episode_weights[row] = static_cast<std::uint8_t>(weight);
        if (!is_taken) continue;
        std::uint8_t* flags = side.stand_ins + rows * 2 * match.opponent + row;
        flags[0] = 1;
        flags[rows] = side.deciding != nullptr ? side.deciding[row] : side.active[row];
        side.active[row] = 0;
        if (side.deciding != nullptr) side.deciding[row] = 0;
      }
    }
  }

  /// The sides that learn take turns, and neighbouring environments start on different ones.
  SHOAL_FN void draw(int env, Match& match) const {
    int learning = 0;
    for (int index = 0; index < sides.count; ++index) learning += sides.of[index].learner >= 0 ? 1 : 0;
    int skipped = ((first_env + env) % learning + match.games % learning) % learning;
    match.side = 0;
    while (sides.of[match.side].learner < 0 || skipped-- > 0) ++match.side;

    RandomStream<int> random(seed, Purpose::kOpponent, 0, first_env + env, 0, static_cast<int>(*first_step + step));
    const float* own_odds = odds + static_cast<std::size_t>(sides.of[match.side].learner) * opponents;
    const float point = random.uniform();
    match.opponent = 0;
    while (own_odds[match.opponent] <= point) ++match.opponent;
    if (random.uniform() < self_play) match.opponent = Match::kSelfPlay;
    match.is_drawn = 1;
  }
};

/// How an episode went for the side that learned.
struct Outcome {
  float own_return;
  float margin;  // over the mean return of the other sides
};

/// After a step, adds up the returns, and records the episodes that have ended. An index is an environment.
struct SettleMatches {
  static constexpr std::int16_t kNoGame = -1;

  Sides sides;
  Match* matches;
  int opponents;
  const std::uint8_t *terminated, *truncated;
  std::int16_t* pairings;  // [env]: learner * opponents + opponent, or kNoGame
  Outcome* outcomes;       // [env]
  int count;

  SHOAL_FN void operator()(int env) const {
    Match& match = matches[env];
    SHOAL_KEEP_LOOP
    for (int index = 0; index < sides.count; ++index)
      (index == match.side ? match.own_return : match.others_return) += sides.of[index].mean_reward(env);
    pairings[env] = kNoGame;
    if ((terminated[env] | truncated[env]) == 0) return;
    if (match.opponent != Match::kSelfPlay)
      pairings[env] = static_cast<std::int16_t>(sides.of[match.side].learner * opponents + match.opponent);
    outcomes[env] = {match.own_return, match.own_return - match.others_return / to_float(sides.count - 1)};
    match = {(match.games & 0x3fffffff) + 1, 0, 0, 0, 0, 0};
  }
};

/// One player's games against another.
struct Tally {
  SHOAL_FN void add(double own_return, double game_margin) {
    games += 1;
    decided += game_margin != 0 ? 1 : 0;
    returns += own_return;
    margin += game_margin;
    stakes += game_margin < 0 ? -game_margin : game_margin;
  }

  /// The games won, with a draw as half of one. A decided game counts in proportion to its margin.
  double wins() const { return (games + (stakes > 0 ? decided * margin / stakes : 0)) / 2; }

  double games, decided, returns, margin, stakes;
};

/// Totals one pairing's games in a rollout. An index is a run of env steps.
struct TallyGames {
  static constexpr int kRun = 64;

  const std::int16_t* pairings;
  const Outcome* outcomes;
  int env_steps, pairing;

  SHOAL_FN Tally operator()(int run) const {
    Tally tally{};
    for (int index = run * kRun; index < shoal::min((run + 1) * kRun, env_steps); ++index) {
      if (pairings[index] == pairing) tally.add(outcomes[index].own_return, outcomes[index].margin);
    }
    return tally;
  }
};

template <class D>
void tally_games(Backend backend, const TallyGames& scan, Tally* tally);

}  // namespace shoal::kernels
