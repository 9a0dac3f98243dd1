#pragma once

#include <filesystem>

namespace shoal::show {

/// Writes a run's report into its folder. It reads and replays less than `write_report` does, to take no time worth
/// noticing.
void write_run_report(const std::filesystem::path& folder, bool trust_plugin);

}  // namespace shoal::show
