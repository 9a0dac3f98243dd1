#pragma once

#include <shoal/config.h>

#include <atomic>
#include <map>
#include <vector>

namespace shoal {

struct EvalOptions {
  /// Each is played to its end in an environment of its own, so short episodes are not favoured.
  int episodes = 1000;
  bool greedy = false;
  /// Once it is set, `evaluate` gives up after its step, and returns no episodes. A signal handler may set it.
  const std::atomic<bool>* stop = nullptr;
};

struct PolicyScore {
  std::string name;
  std::string source;  ///< For people to read: "random", "untrained", or where the policy's weights came from.
  double return_mean = 0;
  double return_stderr = 0;  ///< Over episodes; NaN for a single one.
  double exit_rate = 0;      ///< The share of its agents that left their episode, such as tagged runners.
};

struct Evaluation {
  int episodes = 0;
  double episode_length = 0;  ///< The mean, in env steps.
  std::vector<PolicyScore> policies;
  std::map<std::string, double> environment;              ///< The means of the environment's own metrics.
  std::string device;                                     ///< Where it ran, and why, for people to read.
  std::map<std::string, double> environment_stderr = {};  ///< Over episodes; NaN for a single one.
};

/// Two configs' scores on episodes that start alike.
struct PairedEvaluation {
  Evaluation scores, baseline;
  /// The first less the baseline, for what both have. Its errors are those of each episode's difference.
  Evaluation difference;
};

/// Plays the config's policies without training them. `Config::from_run` gives the config that scores a run.
Evaluation evaluate(const Config& config, const EvalOptions& options = {});

/// Plays both on the episodes of the first's seed.
PairedEvaluation evaluate_against(const Config& config, const Config& baseline, const EvalOptions& options = {});

}  // namespace shoal
