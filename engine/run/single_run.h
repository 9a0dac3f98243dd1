#pragma once

#include <shoal/run.h>

#include "learn/training.h"
#include "run/checkpoints.h"
#include "run/run_folder.h"
#include "run/run_log.h"

namespace shoal::run {

/// One training run and its folder.
class SingleRun {
 public:
  /// Claims the folder, allocates and resumes, but writes nothing yet.
  SingleRun(config::Settings settings, RunOptions options);

  Run train();

 private:
  void begin();
  void iterate();
  void save_checkpoint();
  void save_weights() const;
  void write_report();

  RunOptions options_;
  Run run_;
  bool wrote_config_ = false;
  std::optional<RunFolder> folder_;  // on rank 0
  std::optional<RunLog> log_;        // the same
  std::shared_ptr<learn::Training> training_;
};

}  // namespace shoal::run
