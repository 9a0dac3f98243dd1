// A config once every key has been checked.
#pragma once

#include <shoal/config.h>

#include "engine/placement/machine_settings.h"
#include "engine/settings/league_settings.h"
#include "engine/sim/environment.h"

namespace shoal::engine {

inline constexpr int kMaxEnvs = 1 << 30;
inline constexpr std::int64_t kMaxEnvSteps = 1'000'000'000'000'000;

/// Evaluation during training.
struct EvalSettings {
  /// Rounds the score as the target was rounded, so that 9 wins in 10 reach 0.9.
  bool is_enough(double score) const { return target && static_cast<float>(score) >= *target; }

  int every = 0;  // iterations; 0 for never
  int episodes = 0;
  bool greedy = false;
  /// The score is this metric of the environment, or else the return of the policy with this name. Empty for no score.
  std::string metric;
  bool keeps_best = false;
  std::optional<float> target;
};

struct Settings : RunPlan {
  enum class Checking { kAtStart, kAlways, kNever };

  /// Settles `num_envs: auto`.
  void set_num_envs(int count);

  std::shared_ptr<const Environment> environment;
  std::optional<int> shards;
  std::vector<int> seeds;
  MachineSettings machine;

  Schedule shaping_weight;
  int checkpoint_every = 0;
  int keep_checkpoints = 0;
  int weights_every = 0;
  Checking checking = Checking::kAtStart;
  bool accept_changed_env = false;
  std::vector<PolicySettings> policies;
  LeagueSettings league;
  EvalSettings eval;

  Value resolved;
};

/// `resumed` are the weights files of runs that go on from checkpoints. If a policy's `load` path no longer exists, the
/// first of these files gives the network's shape. Of a sweep over keys, it reads the first variant.
Settings read_settings(const Config& config, const std::vector<std::filesystem::path>& resumed = {});

/// A resolved config's values by their dotted paths, without the keys that only say where a process runs. A long list
/// is replaced by its hash.
std::map<std::string, std::string> portable_keys(const Value& resolved);

/// What a resume does when the key at that path has changed.
Key::Change change_of(const Value& resolved, const std::string& path);

}  // namespace shoal::engine
