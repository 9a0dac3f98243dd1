// The `sweep` section of a config, which docs/experiments.md describes.
#pragma once

#include <shoal/config.h>

#include "engine/config/value.h"

namespace shoal::engine {

inline constexpr std::size_t kMaxSweepRuns = 1024;

/// One value for each swept key.
struct Variant {
  std::string name;  // of its folder
  Config config;     // with those values, and without `sweep`
};

/// The grid, or the random search's samples. Empty where no key is swept.
std::vector<Variant> variants_of(const Config& config);

/// Takes a key out of a config's sweep, however it is written there.
void stop_sweeping(Value& tree, const std::string& key);

}  // namespace shoal::engine
