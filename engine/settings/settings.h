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

/// The part of the settings that each stage of a run has for itself.
struct StageSettings {
  std::shared_ptr<const Environment> environment;
  Schedule shaping_weight;
  int alternate_every = 0;  // iterations; 0 where all policies learn at once
  std::vector<PolicySettings> policies;
  LeagueSettings league;
  Value resolved;
};

struct TrainingStage {
  std::string name;  // may be empty
  std::int64_t first_env_step = 0;
  bool changes_env = false;
  StageSettings settings = {};
};

struct Settings : RunPlan, StageSettings {
  enum class Checking { kAtStart, kAlways, kNever };

  /// Settles `num_envs: auto`.
  void set_num_envs(int count);

  // A run without `stages` has one, numbered 0 like any first.
  int stage_count() const { return std::max(static_cast<int>(stages.size()), 1); }
  /// How many iterations come before the stage.
  std::int64_t start_of(int stage) const;
  /// The stage of the iteration that follows that many.
  int stage_after(std::int64_t iterations) const;
  /// The stage as if it were a run of its own, with its own budget and random streams.
  Settings in_stage(int stage) const;
  /// Whether an evaluation with that score, after that many iterations, ends the run. Only the last stage's can.
  bool reaches_target(double score, std::int64_t iterations) const {
    return eval.is_enough(score) && stage_after(iterations - 1) + 1 == stage_count();
  }

  std::optional<int> shards;
  std::vector<int> seeds;
  MachineSettings machine;

  int checkpoint_every = 0;
  int keep_checkpoints = 0;
  int weights_every = 0;
  Checking checking = Checking::kAtStart;
  bool accept_changed_env = false;
  EvalSettings eval;
  std::vector<TrainingStage> stages;
};

/// `resumed` are the weights files of runs that go on from checkpoints. If a policy's `load` path no longer exists, the
/// first of these files gives the network's shape. Of a sweep over keys, it reads the first variant. `variant` is the
/// config's name within its sweep.
Settings read_settings(const Config& config, const std::vector<std::filesystem::path>& resumed = {},
                       const std::string& variant = "");

/// A resolved config's values by their dotted paths, without the keys that only say where a process runs. A long list
/// is replaced by its hash.
std::map<std::string, std::string> portable_keys(const Value& resolved);

/// What a resume does when the key at that path has changed.
Key::Change change_of(const Value& resolved, const std::string& path);

}  // namespace shoal::engine
