#pragma once

#include "engine/train/checkpoint_file.h"
#include "engine/train/run_folder.h"
#include "engine/train/screening.h"
#include "engine/train/training.h"

namespace shoal::engine {

/// Resumes a run from its latest checkpoint that is intact for every rank.
class Resumption {
 public:
  explicit Resumption(const std::filesystem::path& run) : run_(run), saved_(list_checkpoints(run)) {}

  /// Throws where the config or the files that it names do not fit, and settles `num_envs: auto`. It needs no other
  /// rank. Returns whether there is a checkpoint.
  bool adapt(Settings& settings, const Fingerprints& fingerprints);
  /// Every rank must call it. Leaves the training as it is where there is no checkpoint yet.
  void restore(Training& training);

  /// Notes on the resume, for people to read.
  const std::vector<std::string>& notes() const { return notes_; }

 private:
  using Sources = std::vector<CheckpointFile*>;

  /// Returns null, and adds a note, for a damaged file. Only a file that passes `is_wanted` is verified and returned.
  CheckpointFile* open(const std::filesystem::path& path, std::int64_t iteration,
                       const std::function<bool(const CheckpointLabel&)>& is_wanted);
  /// The resolved config of the stage that a checkpoint after that many iterations belongs to.
  Value config_after(std::int64_t iterations) const;
  /// Intact files that hold all those environments, or none.
  Sources find_sources(std::int64_t iteration, const std::vector<kernels::IndexRange>& envs);
  /// The latest iteration that every rank can restore, or 0.
  std::int64_t agree_on_iteration(Training& training);

  std::filesystem::path run_;
  CheckpointList saved_;
  std::map<std::filesystem::path, std::unique_ptr<CheckpointFile>> opened_;  // null where damaged
  std::vector<std::string> notes_;
  Settings settings_;   // as `adapt` accepted it
  std::string damage_;  // the first damage that was found, or empty
};

}  // namespace shoal::engine
