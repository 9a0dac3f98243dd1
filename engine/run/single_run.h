#pragma once

#include <shoal/run.h>

#include "learn/training.h"
#include "run/run_folder.h"

namespace shoal::run {

/// One training run and its folder.
class SingleRun {
 public:
  /// Claims the folder and allocates, but writes nothing yet.
  SingleRun(config::Settings settings, RunOptions options);

  Run train();

 private:
  void save() const;

  RunOptions options_;
  std::optional<RunFolder> folder_;  // on rank 0
  std::shared_ptr<learn::Training> training_;
};

}  // namespace shoal::run
