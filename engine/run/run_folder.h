#pragma once

#include <shoal/run.h>

#include <optional>

#include "run/files.h"

namespace shoal::run {

/// A claim on the folder of a run. docs/training.md describes its files.
class RunFolder {
 public:
  static constexpr const char* kConfig = "config.yaml";
  static constexpr const char* kMetrics = "metrics.jsonl";
  static constexpr const char* kWeights = "policy.safetensors";
  static constexpr const char* kTiming = "timing.jsonl";
  static constexpr const char* kReport = "report.html";

  static bool holds_run(const std::filesystem::path& folder);
  static bool holds_results(const std::filesystem::path& folder);
  /// Its `seed-N` folders that hold runs, by number.
  static std::vector<std::filesystem::path> runs_of_sweep(const std::filesystem::path& folder);
  /// Throws where a run in that folder would lose something unasked, or any file that shoal did not write.
  static void expect_usable(const std::filesystem::path& folder, RunOptions::IfTaken if_taken);

  /// Creates the folder if need be, locks it against other runs, and expects it to be usable. It changes no file, and
  /// leaves no empty folder behind.
  RunFolder(const std::filesystem::path& folder, RunOptions::IfTaken if_taken);
  RunFolder(const RunFolder&) = delete;
  RunFolder& operator=(const RunFolder&) = delete;
  ~RunFolder();

  /// NAME, NAME-2, NAME-3 and so on, from 1.
  static std::filesystem::path numbered(const std::filesystem::path& name, int number);
  /// Creates the first of them that does not exist, even when others are doing the same.
  static int create_numbered(const std::filesystem::path& name);

  const Folder& folder() const { return *folder_; }
  const FolderLock& lock() const { return *lock_; }
  int number() const { return number_; }
  /// Removes the results of the run that it holds. The config stays, since it may be the only copy.
  void clear() const;

 private:
  std::filesystem::path name_;
  int number_ = 1;
  bool created_ = false;
  std::optional<Folder> folder_;
  std::optional<FolderLock> lock_;
};

}  // namespace shoal::run
