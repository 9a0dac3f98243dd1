#include "engine/base/run_files.h"

#include <algorithm>

namespace shoal::engine {

namespace fs = std::filesystem;

bool RunFiles::holds_run(const fs::path& folder) {
  std::error_code unreadable;
  return fs::exists(folder / kConfig, unreadable);
}

bool RunFiles::holds_results(const fs::path& folder) {
  std::error_code unreadable;
  return fs::exists(folder / kWeights, unreadable) || fs::exists(folder / kMetrics, unreadable);
}

fs::path RunFiles::folder_around(const fs::path& file) {
  const fs::path folder = fs::absolute(file).lexically_normal().parent_path();
  const bool is_inner = folder.filename() == kCheckpoints || folder.filename() == kKeptWeights;
  return is_inner && !holds_run(folder) ? folder.parent_path() : folder;
}

std::vector<fs::path> RunFiles::runs_of_sweep(const fs::path& folder) {
  std::vector<fs::path> runs;
  std::error_code unreadable;
  const auto add_if_run = [&](const fs::path& entry) {
    if (entry.filename().string().starts_with("seed-") && holds_run(entry)) runs.push_back(entry);
  };
  for (const fs::path& entry : fs::directory_iterator(folder, unreadable)) {
    add_if_run(entry);
    if (entry.filename().string().find('=') == std::string::npos) continue;
    for (const fs::path& inner : fs::directory_iterator(entry, unreadable)) add_if_run(inner);
  }
  std::ranges::sort(runs, {},
                    [](const fs::path& run) { return std::tuple(run.parent_path(), run.native().size(), run); });
  return runs;
}

}  // namespace shoal::engine
