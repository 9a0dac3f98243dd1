// A run's folder, and its checkpoints: for each iteration that was saved, a file from every rank.
#pragma once

#include <shoal/run.h>

#include <map>
#include <optional>
#include <vector>

#include "engine/base/files.h"
#include "engine/base/run_files.h"

namespace shoal::engine {

/// By iteration, the latest first, and within one iteration rank 0's first.
using CheckpointList = std::map<std::int64_t, std::vector<std::filesystem::path>, std::greater<>>;

std::string checkpoint_name(std::int64_t iteration, int rank);

/// Goes by the files' names, so it does not tell whether they are intact and complete.
CheckpointList list_checkpoints(const std::filesystem::path& run);

/// Keeps the `count` latest checkpoints up to `iteration`, which every rank must have written, and any later ones.
void prune_checkpoints(const Folder& run, std::int64_t iteration, int count);

void remove_checkpoints(const Folder& run);

/// The files of `train.weights_every` from after that iteration.
std::vector<std::filesystem::path> kept_weights_after(const std::filesystem::path& run, std::int64_t iteration);

/// A claim on the folder of a run.
class RunFolder : public RunFiles {
 public:
  /// Throws if a new run would replace a run that `if_taken` protects, or any file that shoal did not write.
  static void expect_usable(const std::filesystem::path& folder, RunOptions::IfTaken if_taken);

  /// Creates the folder if need be, locks it against other runs, and expects it to be usable. It changes no file, and
  /// leaves no empty folder behind.
  RunFolder(const std::filesystem::path& folder, RunOptions::IfTaken if_taken);
  ~RunFolder();

  /// NAME for `number` 1, and then NAME-2, NAME-3 and so on.
  static std::filesystem::path numbered(const std::filesystem::path& name, int number);
  /// Creates the first numbered folder that does not exist, and returns its number. Safe against concurrent runs.
  static int create_numbered(const std::filesystem::path& name);

  const Folder& folder() const { return *folder_; }
  const FolderLock& lock() const { return *lock_; }
  int number() const { return number_; }
  /// Removes the results of the run that it holds. The config stays, since it may be the only copy.
  void clear() const;

 private:
  int number_ = 1;
  bool created_ = false;
  std::optional<Folder> folder_;
  std::optional<FolderLock> lock_;
};

}  // namespace shoal::engine
