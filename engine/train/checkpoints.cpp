#include "engine/train/checkpoints.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <limits>

namespace shoal::engine {
namespace {

namespace fs = std::filesystem;

/// 0 for any name but a checkpoint's, so that a user's own copies are left alone.
std::int64_t iteration_of(std::string_view name) {
  const auto number_at = [&](std::size_t position) {
    int number = 0;
    std::from_chars(name.data() + position, name.data() + name.size(), number);
    return number;
  };
  const int iteration = number_at(0);
  const std::size_t dash = name.find('-');
  return name == checkpoint_name(iteration, dash != std::string_view::npos ? number_at(dash + 1) : 0) ? iteration : 0;
}

std::vector<fs::path> files_of(const fs::path& run) {
  if (!fs::is_directory(run / kCheckpointsFolder)) return {};
  std::vector<fs::path> files{fs::directory_iterator(run / kCheckpointsFolder), fs::directory_iterator()};
  std::ranges::sort(files, std::greater());
  return files;
}

/// Also removes what a killed process had half written.
void remove_before(const Folder& run, std::int64_t first_kept) {
  for (const fs::path& file : files_of(run.path())) {
    const std::int64_t iteration =
        iteration_of((file.extension() == kPartialSuffix ? file.stem() : file.filename()).string());
    if (iteration > 0 && iteration < first_kept) run.remove(kCheckpointsFolder / file.filename());
  }
}

}  // namespace

std::string checkpoint_name(std::int64_t iteration, int rank) {
  return fmt::format("{:010}{}.safetensors", iteration, rank > 0 ? fmt::format(".rank-{}", rank) : "");
}

CheckpointList list_checkpoints(const fs::path& run) {
  CheckpointList saved;
  for (const fs::path& file : files_of(run)) {
    if (const std::int64_t iteration = iteration_of(file.filename().string()); iteration > 0)
      saved[iteration].push_back(file);
  }
  return saved;
}

void prune_checkpoints(const Folder& run, std::int64_t iteration, int count) {
  const CheckpointList saved = list_checkpoints(run.path());
  for (auto kept = saved.lower_bound(iteration); kept != saved.end() && count-- > 0; ++kept) iteration = kept->first;
  remove_before(run, iteration);
}

void remove_checkpoints(const Folder& run) { remove_before(run, std::numeric_limits<std::int64_t>::max()); }

}  // namespace shoal::engine
