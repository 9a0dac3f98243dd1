#pragma once

#include "engine/algorithms/weights_file.h"
#include "support/fixtures.h"

namespace shoal::test {

/// The weights and the last metrics of a short run.
struct Trained {
  Trained(const Config& config, int iterations) {
    Trainer trainer(config);
    for (int i = 0; i < iterations; ++i) metrics = trainer.iterate();
    trainer.save(file);
  }

  std::string bytes() const { return read_bytes(file); }
  engine::PolicyWeights weights(const std::string& policy) const { return engine::load_weights(file).at(policy); }

  TemporaryFolder folder;
  std::filesystem::path file = folder / "weights";
  Metrics metrics;
};

}  // namespace shoal::test
