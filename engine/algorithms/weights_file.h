// policy.safetensors, whose layout docs/training.md gives.
#pragma once

#include <filesystem>
#include <map>

#include "engine/algorithms/weights.h"

namespace shoal::engine {

using WeightsByName = std::map<std::string, PolicyWeights>;

std::string serialize_weights(const WeightsByName& policies);

/// `path` itself, or the weights file in it where it is a run's folder.
std::filesystem::path weights_file(const std::filesystem::path& path);

/// `path` is the file, or a run's folder. Throws a ConfigError where it is missing or damaged.
WeightsByName load_weights(const std::filesystem::path& path);

/// An empty name picks the only policy. Throws a ConfigError that lists the names.
const PolicyWeights& pick_weights(const WeightsByName& policies, const std::string& name);

}  // namespace shoal::engine
