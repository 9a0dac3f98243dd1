// A config once every key has been checked.
#pragma once

#include "config/machine_settings.h"
#include "config/policy_settings.h"
#include "sim/environment.h"

namespace shoal::config {

inline constexpr int kMaxEnvs = 1 << 30;
inline constexpr std::int64_t kMaxEnvSteps = 1'000'000'000'000'000;

struct Settings {
  enum class Checking { kAtStart, kAlways, kNever };

  /// Settles `num_envs: auto`.
  void set_num_envs(int count);

  std::int64_t env_steps_per_iteration() const { return std::int64_t{num_envs} * rollout_steps; }
  std::int64_t iterations() const;
  /// What a schedule's percentages are of: `train.env_steps`, or the steps of `train.iterations` where those are more.
  std::int64_t schedule_steps() const;
  /// For the iteration that follows that many.
  float scheduled(const Curve& curve, std::int64_t iteration) const {
    return curve.at(iteration * env_steps_per_iteration(), schedule_steps());
  }

  std::shared_ptr<const sim::Environment> environment;
  int num_envs = 0;  // 0 until `auto` is settled
  std::optional<int> shards;
  std::uint64_t seed = 0;
  std::vector<int> seeds;
  MachineSettings machine;

  int rollout_steps = 0;
  std::int64_t env_steps = 0;
  std::optional<int> given_iterations;
  int checkpoint_every = 0;
  int keep_checkpoints = 0;
  Checking checking = Checking::kAtStart;
  bool accept_changed_env = false;
  std::vector<PolicySettings> policies;

  Value resolved;
};

/// `resumed` are the weights files of runs that go on from checkpoints. Where the source that a policy's `load` names
/// is gone, the first of them gives the network's shape.
Settings read_settings(const Config& config, const std::vector<std::filesystem::path>& resumed = {});

}  // namespace shoal::config
