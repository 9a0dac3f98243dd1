#pragma once

#include <shoal/error.h>

#include <filesystem>
#include <vector>

namespace shoal {

struct ReportOptions {
  /// As `Config::trust_plugin`. A run whose plug-in is not trusted is reported without a replay.
  bool trust_plugin = false;
};

/// Writes one self-contained .html page that plots and compares runs, which may be under way. A sweep's folder counts
/// as its runs. It works on the calling thread and on the CPU, and waits for no other rank.
void write_report(const std::vector<std::filesystem::path>& folders, const std::filesystem::path& file,
                  const ReportOptions& options = {});

}  // namespace shoal
