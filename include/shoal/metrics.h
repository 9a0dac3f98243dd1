#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace shoal {

/// Means over an iteration's minibatches, counting only agents that were in their episode.
struct UpdateMetrics {
  std::int64_t samples = 0;  ///< Agent steps learned from. With none, the means are 0.
  double policy_loss = 0;
  double value_loss = 0;
  double value_target = 0;        ///< The mean of the critic's targets.
  double explained_variance = 0;  ///< Of the value targets, by the critic before it learns from them.
  double gradient_norm = 0;       ///< Before clipping.
  double learning_rate = 0;
  // A deterministic policy has none of these.
  std::optional<double> entropy = {};
  std::optional<double> approx_kl = {};
  std::optional<double> clip_fraction = {};
  std::map<std::string, double> others = {};  ///< Metrics that only this algorithm has, by name.
};

struct PolicyMetrics {
  std::string name;
  std::int64_t episodes = 0;             ///< Episodes that ended in this iteration.
  std::optional<double> return_mean;     ///< One agent's undiscounted sum. Empty where no episode ended.
  std::optional<double> episode_length;  ///< In env steps.
  std::optional<UpdateMetrics> update;   ///< Empty for a frozen or random policy.
};

/// One iteration, over all shards. The counts run from the start of training.
struct Metrics {
  std::int64_t iteration = 0;
  std::int64_t env_steps = 0;
  std::int64_t agent_steps = 0;
  std::vector<PolicyMetrics> policies;
  /// The environment's own metrics, as means over the episodes that ended. Empty where none did. A vector's entries are
  /// NAME.LABEL.
  std::map<std::string, double> environment;
  int stage = 0;  ///< From 1; 0 in a run without `stages`.
};

}  // namespace shoal
