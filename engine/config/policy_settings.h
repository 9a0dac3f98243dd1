#pragma once

#include <filesystem>
#include <memory>

#include "config/section.h"
#include "learn/weights.h"
#include "sim/team.h"

namespace shoal::config {

struct AdamSettings {
  Curve learning_rate;
  float beta1 = 0, beta2 = 0, epsilon = 0;
  float max_gradient_norm = 0;
};

struct PpoSettings {
  int epochs = 0, minibatches = 0;
  float gamma = 0, lambda = 0;
  Curve clip, entropy_weight, value_weight;
  bool normalize_advantages = false;
};

struct PolicySettings {
  enum class Mode { kTrain, kFrozen, kRandom };

  std::string name;
  Mode mode = Mode::kTrain;
  sim::Team team;
  learn::Architecture architecture;
  std::shared_ptr<const learn::Weights> loaded;  // null starts from seeded random weights
  std::filesystem::path loaded_from;
  std::string source;  // of its actions, for people to read
  AdamSettings adam;
  PpoSettings ppo;

  bool learns() const { return mode == Mode::kTrain; }
  bool has_network() const { return mode != Mode::kRandom; }
};

struct PolicyContext {
  const EnvSpec& env;
  std::int64_t env_steps;     // what a schedule's percentages are of
  std::filesystem::path run;  // whose weights are the default, or empty
};

/// The section's policies, then one with the default settings for each group that they leave out.
std::vector<PolicySettings> read_policies(Section& section, const PolicyContext& context);

}  // namespace shoal::config
