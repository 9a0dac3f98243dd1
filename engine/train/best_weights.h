#pragma once

#include "engine/base/folder.h"
#include "engine/train/training.h"

namespace shoal::engine {

/// A run's best.safetensors. The file carries its own score, so it stays right whichever checkpoint a run resumes from.
class BestWeights {
 public:
  /// Whether the folder has the file, as a run wrote it. A user's copy of other weights does not count.
  static bool is_at(const std::filesystem::path& folder);

  /// A file that was scored in another way than `eval` asks for counts as none.
  BestWeights(Folder folder, const EvalSettings& eval);

  /// Saves the training's weights if their score is the highest yet, or ties with it.
  void offer(double score, const Training& training);

 private:
  Folder folder_;
  std::string measure_;
  std::optional<double> score_;
};

}  // namespace shoal::engine
