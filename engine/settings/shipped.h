#pragma once

#include <filesystem>

namespace shoal::engine {

/// The path itself where it exists. Otherwise the config that ships with shoal as NAME or
/// configs/NAME.yaml, if there is one. Throws for a bare name that is neither.
std::filesystem::path find_config(const std::filesystem::path& path);

}  // namespace shoal::engine
