#pragma once

#include "learn/training.h"
#include "run/checkpoint_file.h"
#include "run/checkpoints.h"
#include "run/fingerprints.h"

namespace shoal::run {

/// Takes a run up from its latest checkpoint that is intact for every rank.
class Resumption {
 public:
  explicit Resumption(const std::filesystem::path& run) : run_(run), saved_(list_checkpoints(run)) {}

  /// Throws where the config or the files that it names do not fit, and settles `num_envs: auto`. It needs no other
  /// rank. Returns whether there is a checkpoint.
  bool adapt(config::Settings& settings, const Fingerprints& fingerprints);
  /// Every rank must call it. Leaves the training as it is where there is no checkpoint yet.
  void restore(learn::Training& training);

  /// What people should know of it.
  const std::vector<std::string>& notes() const { return notes_; }

 private:
  using Sources = std::vector<const CheckpointFile*>;

  /// Null, with a note, where it is damaged. Only a file that passes `is_wanted` is read whole and returned.
  const CheckpointFile* open(const std::filesystem::path& path, std::int64_t iteration,
                             const std::function<bool(const CheckpointLabel&)>& is_wanted);
  /// Intact files that hold all those environments, or none.
  Sources find_sources(std::int64_t iteration, const std::vector<kernels::IndexRange>& envs);
  /// 0 where there is none.
  std::int64_t agree_on_iteration(learn::Training& training);

  std::filesystem::path run_;
  CheckpointList saved_;
  std::map<std::filesystem::path, std::unique_ptr<CheckpointFile>> opened_;  // null where damaged
  std::vector<std::string> notes_;
  std::map<std::string, std::string> config_;  // the portable keys that `adapt` accepted
  std::string damage_;                         // the first that was found
};

}  // namespace shoal::run
