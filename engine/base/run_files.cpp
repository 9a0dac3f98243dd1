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

std::vector<fs::path> RunFiles::runs_of_sweep(const fs::path& folder) {
  std::vector<fs::path> runs;
  std::error_code unreadable;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, unreadable)) {
    if (entry.path().filename().string().starts_with("seed-") && holds_run(entry)) runs.push_back(entry);
  }
  std::ranges::sort(runs, {}, [](const fs::path& run) { return std::pair(run.native().size(), run); });  // by number
  return runs;
}

}  // namespace shoal::engine
