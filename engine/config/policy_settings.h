#pragma once

#include <filesystem>
#include <memory>

#include "config/learner_settings.h"
#include "learn/weights.h"
#include "sim/team.h"

namespace shoal::config {

struct PolicySettings : LearnerSettings {
  enum class Mode { kTrain, kFrozen, kRandom };

  std::string name;
  Mode mode = Mode::kTrain;
  sim::Team team;
  learn::Architecture architecture;
  std::shared_ptr<const learn::Weights> loaded;  // null starts from seeded random weights
  std::filesystem::path loaded_from;
  bool source_is_gone = false;  // `loaded` is then a resumed run's own
  std::string source;           // of its actions, for people to read

  bool learns() const { return mode == Mode::kTrain; }
  bool learns_from_rollouts() const { return learns() && !uses_replay(algorithm); }
  bool has_network() const { return mode != Mode::kRandom; }
};

struct PolicyContext {
  const EnvSpec& env;
  std::int64_t env_steps;  // what a schedule's percentages are of
  int rollout_steps;
  std::filesystem::path run;                   // whose weights are the default, or empty
  std::vector<std::filesystem::path> resumed;  // see `read_settings`
};

/// The section's policies, then one with the default settings for each group that they leave out.
std::vector<PolicySettings> read_policies(Section& section, const PolicyContext& context);

}  // namespace shoal::config
