#pragma once

#include <shoal/config.h>

#include <cstdint>
#include <vector>

namespace shoal {

struct CheckOptions {
  /// 0 takes enough for two episodes, up to 1,000.
  int steps = 0;
};

struct CheckResult {
  /// Of all actions, observations, rewards, end flags and state. No device, thread count or shard count changes it.
  std::uint64_t trajectory_hash = 0;
  int steps = 0;
  std::vector<std::string> problems;
  std::string device;  ///< Where it ran, and why, for people to read.
};

/// Plays seeded random actions, and looks for the mistakes that docs/authoring.md lists.
CheckResult check(const Config& config, const CheckOptions& options = {});

struct TraceResult {
  double max_error = 0;  ///< The largest absolute difference.
  int steps = 0;
  /// The first few values that differ by more than 1e-4 plus 1e-4 of the recorded value.
  std::vector<std::string> problems;
  std::string device;
};

/// Replays a recorded episode, each step from the state recorded before it. The trace supplies the `env` keys that
/// `config` does not set.
TraceResult check_trace(const std::filesystem::path& trace, const Config& config = {});

}  // namespace shoal
