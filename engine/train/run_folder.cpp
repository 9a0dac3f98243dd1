#include "engine/train/run_folder.h"

#include <fmt/format.h>
#include <shoal/error.h>

#include <algorithm>

#include "engine/train/checkpoints.h"
#include "engine/train/event_file.h"
#include "engine/train/ownership.h"

namespace shoal::engine {

namespace fs = std::filesystem;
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
  name_ = if_taken == IfTaken::kRenumber ? numbered(folder, number_) : folder;
  created_ = if_taken == IfTaken::kRenumber || (!fs::exists(name_) && create_folder(name_));
  if (fs::is_directory(name_)) lock_.emplace(folder_.emplace(name_));
  expect_usable(name_, if_taken);
}

void RunFolder::clear() const {
  // In this order, what a killed process leaves can still be resumed.
  for (const char* name : {kWeights, kReport}) folder().remove(name);
  remove_checkpoints(folder());
  EventFile::discard_after(folder(), 0);
  folder().remove(kTiming);
  if (fs::exists(folder().path() / kMetrics)) folder().replace(kMetrics, "");
}

RunFolder::~RunFolder() {
  lock_.reset();
  std::error_code not_empty;
  if (created_ && folder().is_at(name_)) fs::remove(name_, not_empty);
}

}  // namespace shoal::engine
