// A config once every key has been checked.
#pragma once

#include <shoal/config.h>

#include <optional>

#include "config/policy_settings.h"
#include "cuda/cuda_backend.h"
#include "devices/request.h"
#include "sim/environment.h"

namespace shoal::config {

struct Settings {
  std::shared_ptr<const sim::Environment> environment;
  int num_envs = 0;
  std::uint64_t seed = 0;

  devices::Request device;
  std::optional<int> threads;
  kernels::cuda::Options cuda;

  int rollout_steps = 0;
  std::int64_t iterations = 0;
  bool iterations_given = false;
  int checkpoint_every = 0;
  std::vector<PolicySettings> policies;

  Value resolved;

  std::int64_t env_steps_per_iteration() const { return std::int64_t{num_envs} * rollout_steps; }
};

Settings read_settings(const Config& config);

}  // namespace shoal::config
