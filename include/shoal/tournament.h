#pragma once

#include <shoal/evaluate.h>

#include <functional>
#include <iosfwd>

namespace shoal {

struct TournamentOptions {
  /// `episodes` are played for each pair of players, on each side.
  EvalOptions eval = {};
  /// Changes the config of the game, which is that of the players' runs, or empty if none is in a run's folder.
  std::function<Config(Config)> configure = {};
  /// Where to write a page with a heat map, unless it is empty.
  std::filesystem::path page = {};
};

struct Tournament {
  std::vector<std::string> players;
  /// [row][column]: the mean return of the row's agents against the column's, over all sides, and its standard error.
  std::vector<std::vector<double>> returns, errors;
  /// Bradley-Terry ratings on the Elo scale, with a mean of 0.
  std::vector<double> ratings;
  std::string device;  ///< Where it ran, and why, for people to read.
};

/// Plays each player against each, and against itself. A player is a run's folder, a weights file, a checkpoint,
/// "script:NAME" or "random", and a sweep's folder stands for all its runs. Gives no players if `eval.stop` was set
/// meanwhile.
Tournament tournament(const std::vector<std::string>& players, const TournamentOptions& options = {});

struct PlayOptions {
  int agent = 0;  ///< The id of the person's agent.
  bool greedy = false;
};

/// Lets a person play games of turns against the config's policies, until `input` ends or says "quit".
void play(const Config& config, std::istream& input, std::ostream& output, const PlayOptions& options = {});

}  // namespace shoal
