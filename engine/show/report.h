#pragma once

#include <filesystem>

namespace shoal::show {

/// Writes the report of a run that this process has trained into its folder, and so trusts its plug-in. It reads and
/// replays less than `write_report` does, to take no time worth noticing.
void write_run_report(const std::filesystem::path& folder);

}  // namespace shoal::show
