// The environments that a config can name: those built in, those that the program has registered, and plug-ins.
#pragma once

#include <shoal/detail/env_entry.h>

#include "engine/config/section.h"

namespace shoal::engine {

/// Defined by a file that the build writes, so that the engine's sources name no environment.
std::vector<const detail::EnvEntry*> built_in_environments();

/// What the CUDA module offers for those.
struct BuiltInKernels {
  std::vector<detail::CudaKernel*> by_index;
};

std::vector<const detail::EnvEntry*> known_environments();

/// Reads `name` and `plugin`. A plug-in is never unloaded.
const detail::EnvEntry& read_entry(Section& section);

/// Whether the plug-in that a run's config names is one that this user built: outside the run's folder, named by the
/// real path that shoal records, and owned by them or by root.
bool is_own_plugin(const std::filesystem::path& written, const std::filesystem::path& run_folder);

}  // namespace shoal::engine
