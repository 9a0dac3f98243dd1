// A config once every key has been checked.
#pragma once

#include "config/machine_settings.h"
#include "config/policy_settings.h"
#include "sim/environment.h"

namespace shoal::config {

inline constexpr int kMaxEnvs = 1 << 30;
inline constexpr std::int64_t kMaxEnvSteps = 1'000'000'000'000'000;

struct Settings {
  /// Settles `num_envs: auto`.
  void set_num_envs(int count);

  std::int64_t env_steps_per_iteration() const { return std::int64_t{num_envs} * rollout_steps; }
  std::int64_t iterations() const;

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
  std::vector<PolicySettings> policies;

  Value resolved;
};

/// `resumed` is the weights file of a run that goes on from a checkpoint. It gives a network's shape where the source
/// that a policy's `load` names is gone.
Settings read_settings(const Config& config, const std::filesystem::path& resumed = {});

}  // namespace shoal::config
