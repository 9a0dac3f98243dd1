// A policy's algorithm, and its settings.
#pragma once

#include "config/section.h"

namespace shoal::config {

enum class Algorithm { kPpo, kMappo, kA2c, kDdpg, kTd3 };

/// By Algorithm.
inline std::vector<std::string> algorithm_names() { return {"ppo", "mappo", "a2c", "ddpg", "td3"}; }
inline std::string name_of(Algorithm algorithm) { return algorithm_names()[static_cast<int>(algorithm)]; }
inline bool uses_replay(Algorithm algorithm) { return algorithm == Algorithm::kDdpg || algorithm == Algorithm::kTd3; }

struct AdamSettings {
  Curve learning_rate;
  float beta1 = 0, beta2 = 0, epsilon = 0;
  float max_gradient_norm = 0;
};

struct PpoSettings {
  int epochs = 1, minibatches = 1;
  float lambda = 0;
  Curve clip, entropy_weight, value_weight;
  bool normalize_advantages = false;
  float initial_std = 1;
  float failures_per_success = 0;
  bool bootstrap_time_limit = true;
};

struct DdpgSettings {
  int replay_size = 0, batch_size = 0, updates = 0;
  std::int64_t warmup_steps = 0;
  int n_step = 0;
  float tau = 0;
  Curve critic_learning_rate, noise_std;
  float noise_theta = 1;
  int policy_delay = 1;
  float smoothing_std = 0, smoothing_clip = 0;
};

struct LearnerSettings {
  Algorithm algorithm = Algorithm::kPpo;
  float gamma = 0;
  AdamSettings adam;
  PpoSettings ppo;    // also of MAPPO and A2C
  DdpgSettings ddpg;  // also of TD3
};

/// Refuses the keys of other algorithms, if the policy learns.
Algorithm read_algorithm(Section& section, Algorithm fallback, bool learns);
/// `budget` is the env steps that a schedule's percentages are of.
LearnerSettings read_learner(Section& section, Algorithm algorithm, bool continuous, std::int64_t budget);

}  // namespace shoal::config
