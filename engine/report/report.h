#pragma once

#include <filesystem>
#include <string>

namespace shoal::engine {

/// The page for a run's own folder. It reads and replays less than `write_report` does, to take no time worth
/// noticing.
std::string run_report(const std::filesystem::path& folder, bool trust_plugin);

}  // namespace shoal::engine
