#pragma once

#include <shoal/config.h>

namespace shoal::engine {

/// Among NAME, NAME-2, NAME-3 and so on, the folder of the run of this config that began last; or NAME where none of
/// them holds a run. Throws a ConfigError that lists the runs where all are of other configs.
std::filesystem::path find_latest_run(const Config& config, const std::filesystem::path& name);

}  // namespace shoal::engine
