#pragma once

#include <shoal/config.h>

#include <cstdint>
#include <string>
#include <vector>

namespace shoal {

struct BenchmarkOptions {
  enum class Mode {
    kSim,    ///< Random actions, steps, observations and resets.
    kTrain,  ///< Whole iterations.
  };

  Mode mode = Mode::kTrain;
  /// How long to measure, where the config does not set `train.iterations`.
  double seconds = 3;
};

/// A stage of an iteration: `act`, `step`, `advantages`, `gradient`, `all_reduce`, `optimizer` or `other`.
struct StageShare {
  std::string name;
  double share = 0;  ///< Of the iteration's time, from 0 to 1.
};

/// The work done on all devices and ranks, after one iteration of warm-up.
struct Throughput {
  std::int64_t env_steps = 0;
  std::int64_t agent_steps = 0;
  double seconds = 0;
  int rank = 0;
  std::string device;  ///< Where it ran, and why, for people to read.
  /// Measured on this rank's first device, in extra iterations, since timing the stages slows them a little.
  std::vector<StageShare> stages;
};

Throughput benchmark(const Config& config, const BenchmarkOptions& options = {});

}  // namespace shoal
