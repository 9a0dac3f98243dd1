#include "run/run_folder.h"

#include <fmt/format.h>
#include <shoal/error.h>

#include <algorithm>

#include "run/checkpoints.h"
#include "run/event_file.h"

namespace shoal::run {

namespace fs = std::filesystem;

fs::path RunFolder::numbered(const fs::path& name, int number) {
  const std::string base = (name / "").parent_path().string();
  return number == 1 ? base : fmt::format("{}-{}", base, number);
}

bool RunFolder::holds_run(const fs::path& folder) {
  std::error_code unreadable;
  return fs::exists(folder / kConfig, unreadable);
}

bool RunFolder::holds_results(const fs::path& folder) {
  std::error_code unreadable;
  return fs::exists(folder / kWeights, unreadable) || fs::exists(folder / kMetrics, unreadable);
}

std::vector<fs::path> RunFolder::runs_of_sweep(const fs::path& folder) {
  std::vector<fs::path> runs;
  std::error_code unreadable;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, unreadable)) {
    if (entry.path().filename().string().starts_with("seed-") && holds_run(entry)) runs.push_back(entry);
  }
  std::ranges::sort(runs, {}, [](const fs::path& run) { return std::pair(run.native().size(), run); });  // by number
  return runs;
}

int RunFolder::create_numbered(const fs::path& name) {
  for (int number = 1;; ++number) {
    if (const fs::path folder = numbered(name, number); !fs::exists(folder) && create_folder(folder)) return number;
  }
}

RunFolder::RunFolder(const fs::path& folder, RunOptions::IfTaken if_taken) {
  using IfTaken = RunOptions::IfTaken;
  if (if_taken == IfTaken::kRenumber) number_ = create_numbered(folder);
  folder_ = if_taken == IfTaken::kRenumber ? numbered(folder, number_) : folder;
  if (fs::exists(folder_) && !fs::is_directory(folder_)) {
    throw ConfigError(fmt::format("{} is a file; choose a folder for the run", folder_.string()));
  }
  created_ = if_taken == IfTaken::kRenumber || create_folder(folder_);
  lock_.emplace(folder_);
  // A run's first file is its metrics, so a config without them is somebody's own.
  const bool is_run = fs::exists(folder_ / kMetrics) || !Checkpoints(folder_).list().empty();
  if (!is_run && !runs_of_sweep(folder_).empty())
    throw ConfigError(
        fmt::format("{} holds a sweep; set seeds, or choose another folder with --out", folder_.string()));
  if (if_taken == IfTaken::kOverwrite || (if_taken == IfTaken::kResume && is_run)) return;
  for (const char* name : {kWeights, kMetrics, kConfig, kTiming, kReport, Checkpoints::kFolder}) {
    if (!fs::exists(folder_ / name) || (!is_run && fs::is_directory(folder_ / name))) continue;
    throw ConfigError(fmt::format("{} already holds {}; choose another folder with --out, or pass {}--overwrite",
                                  folder_.string(), name, is_run ? "--resume or " : ""));
  }
}

void RunFolder::clear() const {
  // In this order, what a killed process leaves can still be resumed.
  for (const char* name : {kWeights, kReport}) remove_file(folder_ / name);
  Checkpoints(folder_).discard_after(0);
  EventFile::discard_after(folder_, 0);
  remove_file(folder_ / kTiming);
  if (fs::exists(folder_ / kMetrics)) fs::resize_file(folder_ / kMetrics, 0);
}

RunFolder::~RunFolder() {
  lock_.reset();
  std::error_code not_empty;
  if (created_) fs::remove(folder_, not_empty);
}

}  // namespace shoal::run
