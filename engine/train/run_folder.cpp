#include "engine/train/run_folder.h"

#include <fmt/format.h>
#include <shoal/error.h>

#include <algorithm>
#include <charconv>
#include <limits>

#include "engine/train/best_weights.h"
#include "engine/train/event_file.h"
#include "engine/train/ownership.h"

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

std::vector<fs::path> files_of(const fs::path& run, const char* inner = RunFolder::kCheckpoints) {
  if (!fs::is_directory(run / inner)) return {};
  std::vector<fs::path> files{fs::directory_iterator(run / inner), fs::directory_iterator()};
  std::ranges::sort(files, std::greater());
  return files;
}

/// Also removes what a killed process had half written.
void remove_before(const Folder& run, std::int64_t first_kept) {
  for (const fs::path& file : files_of(run.path())) {
    const std::int64_t iteration =
        iteration_of((file.extension() == kPartialSuffix ? file.stem() : file.filename()).string());
    if (iteration > 0 && iteration < first_kept) run.remove(RunFolder::kCheckpoints / file.filename());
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

std::vector<fs::path> kept_weights_after(const fs::path& run, std::int64_t iteration) {
  std::vector<fs::path> files = files_of(run, RunFolder::kKeptWeights);
  std::erase_if(files, [&](const fs::path& file) {
    return iteration_of(file.filename().string()) <= iteration || !is_weights_file(file);
  });
  return files;
}

using IfTaken = RunOptions::IfTaken;

fs::path RunFolder::numbered(const fs::path& name, int number) {
  const std::string base = (name / "").parent_path().string();
  return number == 1 ? base : fmt::format("{}-{}", base, number);
}

int RunFolder::create_numbered(const fs::path& name) {
  for (int number = 1;; ++number) {
    if (const fs::path folder = numbered(name, number); !fs::exists(folder) && create_folder(folder)) return number;
  }
}

void RunFolder::expect_usable(const fs::path& folder, IfTaken if_taken) {
  const std::string name = folder.string();
  if (!fs::exists(folder)) return;
  if (!fs::is_directory(folder)) throw ConfigError(name + " is a file; choose a folder for the run");
  const FolderContents contents = inspect_folder(folder);
  if (!contents.has_run && !runs_of_sweep(folder).empty())
    throw ConfigError(name + " holds a sweep; set seeds, or choose another folder with --out");
  if (!contents.foreign_file.empty()) {
    throw ConfigError(fmt::format(
        "{} already holds {}, which no run of shoal's wrote there; move it, or choose another folder with --out", name,
        contents.foreign_file));
  }
  if (contents.has_run && if_taken != IfTaken::kOverwrite && if_taken != IfTaken::kResume)
    throw ConfigError(name + " already holds a run; choose another folder with --out, or pass --resume or --overwrite");
}

RunFolder::RunFolder(const fs::path& folder, IfTaken if_taken) {
  if (if_taken == IfTaken::kRenumber) number_ = create_numbered(folder);
  const fs::path name = if_taken == IfTaken::kRenumber ? numbered(folder, number_) : folder;
  created_ = if_taken == IfTaken::kRenumber || (!fs::exists(name) && create_folder(name));
  if (fs::is_directory(name)) lock_.emplace(folder_.emplace(name));
  expect_usable(name, if_taken);
}

void RunFolder::clear() const {
  // In this order, what a killed process leaves can still be resumed.
  for (const char* name : {kWeights, kReport}) folder().remove(name);
  if (BestWeights::is_at(folder().path())) folder().remove(kBestWeights);
  for (const fs::path& file : kept_weights_after(folder().path(), 0)) folder().remove(kKeptWeights / file.filename());
  remove_checkpoints(folder());
  if (is_evaluation_log(folder().path() / kEvaluations)) folder().remove(kEvaluations);
  EventFile::discard_after(folder(), 0);
  folder().remove(kTiming);
  if (fs::exists(folder().path() / kMetrics)) folder().replace(kMetrics, "");
}

RunFolder::~RunFolder() {
  lock_.reset();
  if (created_) folder().remove_if_empty();
}

}  // namespace shoal::engine
