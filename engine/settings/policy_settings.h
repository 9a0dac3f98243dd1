#pragma once

#include "engine/algorithms/algorithm.h"

namespace shoal::engine {

struct PolicySettings {
  enum class Mode { kTrain, kFrozen, kRandom };

  std::string name;
  Mode mode = Mode::kTrain;
  AgentSet agent_set;
  const Algorithm* algorithm = nullptr;
  std::shared_ptr<const LearnerSettings> learner;
  Architecture architecture;
  std::shared_ptr<const PolicyWeights> loaded;  // null starts from seeded random weights
  std::filesystem::path loaded_from;
  bool source_is_gone = false;  // the `load` path no longer exists, so `loaded` is the resumed run's own weights
  std::string source;           // where its actions come from, for people to read

  bool learns() const { return mode == Mode::kTrain; }
  bool has_network() const { return mode != Mode::kRandom; }
  /// The loaded weights, or else seeded ones.
  PolicyWeights starting_weights(std::uint64_t seed) const {
    return loaded ? *loaded : initial_weights(architecture, seed, agent_set.groups.front(), learner->initial_constant);
  }
};

struct PolicyContext {
  const EnvSpec& env;
  std::int64_t env_steps;  // what 100% stands for in a schedule
  int rollout_steps;
  std::filesystem::path run;                   // the run whose weights are loaded by default, or empty
  std::vector<std::filesystem::path> resumed;  // see `read_settings`
};

/// The section's policies, then a policy with the default settings for each group that they leave out.
std::vector<PolicySettings> read_policies(Section& section, const PolicyContext& context);

/// The keys of a policy whose values saved weights fix, for any algorithm.
std::vector<std::string> keys_in_weights();

// The steps of reading one policy, from algorithm_settings.cpp and network_settings.cpp.

/// Picks the algorithm, and reads the keys that follow from it, for a policy whose agent set, mode and loaded weights
/// are known. Refuses weights that do not fit it.
void read_algorithm(Section& section, const PolicyContext& context, PolicySettings& policy);
/// Reads the keys that shape the networks of every algorithm.
void read_network_keys(const PolicyKeys& keys);
/// Call it after the algorithm has read its keys. `rollout_steps` is 0 for a policy that does not learn.
void expect_sound_network(const PolicyKeys& keys, int rollout_steps);

}  // namespace shoal::engine
