#pragma once

#include <shoal/detail/env_entry.h>

#include <filesystem>

namespace shoal::engine {

/// The plug-in is never unloaded. Throws a ConfigError whose message continues "env.plugin ...".
const detail::EnvEntry& load_plugin(const std::filesystem::path& file);

/// Whether the plug-in that a run's config names is one that this user built: outside the run's folder, named by the
/// real path that shoal records, and owned by them or by root.
bool is_own_plugin(const std::filesystem::path& written, const std::filesystem::path& run_folder);

}  // namespace shoal::engine
