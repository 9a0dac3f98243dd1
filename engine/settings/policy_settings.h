#pragma once

#include "engine/algorithms/algorithm.h"
#include "engine/algorithms/weights_file.h"

namespace shoal::engine {

struct PolicySettings {
  enum class Mode { kTrain, kFrozen, kRandom, kScripted };

  std::string name;
  Mode mode = Mode::kTrain;
  std::optional<Script> script;
  bool greedy = false;  // wherever it plays without learning
  AgentSet agent_set;
  const Algorithm* algorithm = nullptr;
  std::shared_ptr<const LearnerSettings> learner;
  Architecture architecture;
  bool has_network_per_agent = false;
  std::vector<std::shared_ptr<const PolicyWeights>> loaded;  // none, one, or one for each agent
  std::filesystem::path loaded_from;
  bool source_is_gone = false;  // the `load` path no longer exists, so `loaded` is the resumed run's own weights
  bool is_paired = false;       // `load` names a sweep, so `loaded` depends on the seed
  bool is_carried = false;      // it goes on from the stage before, so `loaded` has only the right shapes
  std::string source;           // where its actions come from, for people to read

  bool learns() const { return mode == Mode::kTrain; }
  bool has_network() const { return mode == Mode::kTrain || mode == Mode::kFrozen; }
  /// Weights outlast a stage in which they do not play.
  bool has_weights() const { return has_network() || is_carried; }
  /// How many sets of weights it has, or would have with a network.
  int sets() const { return has_network_per_agent ? agent_set.agents : 1; }
  bool plays_per_agent() const { return has_network_per_agent && has_network(); }
  int agents_per_set() const { return agent_set.agents / sets(); }
  std::string name_of(int set) const { return has_network_per_agent ? name_of_agent(name, set) : name; }
  /// The loaded weights, or else seeded ones.
  PolicyWeights starting_weights(std::uint64_t seed, int set) const {
    if (!loaded.empty()) return *loaded[set % loaded.size()];
    return initial_weights(architecture, has_network_per_agent ? seed_of_agent(seed, set) : seed,
                           agent_set.groups.front(), learner->initial_constant);
  }
};

struct PolicyContext {
  const EnvSpec& env;
  std::int64_t env_steps;  // what 100% stands for in a schedule
  int rollout_steps;
  std::filesystem::path run;                   // the run whose weights are loaded by default, or empty
  std::vector<std::filesystem::path> resumed;  // see `read_settings`
  std::uint64_t seed = 0;                      // with `variant`, picks the run where `load` names a sweep
  std::string variant = {};
  std::span<const PolicySettings> earlier = {};  // the policies of the stage before
};

/// The section's policies, then a policy with the default settings for each group that they leave out.
std::vector<PolicySettings> read_policies(Section& section, const PolicyContext& context);

/// A frozen policy for the same agents as one of `policies`, with its weights from a run's folder or a file. Throws a
/// ConfigError where they do not fit.
PolicySettings saved_in(const std::filesystem::path& path, const PolicySettings& policy,
                        const std::vector<PolicySettings>& policies, const EnvSpec& env);

/// As `saved_in`, for the script with that name.
PolicySettings scripted_as(const std::string& script, const PolicySettings& policy, const EnvSpec& env);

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
