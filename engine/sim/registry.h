// The environments that a config can name.
#pragma once

#include <shoal/detail/env_entry.h>

#include <vector>

namespace shoal::engine {

/// Defined by a file that the build writes, so that the engine's sources name no environment.
std::vector<const detail::EnvEntry*> built_in_environments();

std::vector<const detail::EnvEntry*> known_environments();

}  // namespace shoal::engine
