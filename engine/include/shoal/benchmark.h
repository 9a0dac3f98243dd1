#pragma once

#include <shoal/config.h>

#include <cstdint>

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

/// The work done on all devices and ranks, after one iteration of warm-up.
struct Throughput {
  std::int64_t env_steps = 0;
  std::int64_t agent_steps = 0;
  double seconds = 0;
  int rank = 0;
  std::string device;  ///< Where it ran, and why, for people to read.
};

Throughput benchmark(const Config& config, const BenchmarkOptions& options = {});

}  // namespace shoal
