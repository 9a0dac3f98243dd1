#include <shoal/run.h>

#include "check/screening.h"
#include "run/latest_run.h"
#include "run/single_run.h"
#include "run/sweep.h"

namespace shoal {

std::vector<Run> train(const Config& config, const RunOptions& given) {
  using IfTaken = RunOptions::IfTaken;
  if (given.folder.empty()) throw ConfigError("the run's folder has an empty name");
  RunOptions options = given;
  if (options.if_taken == IfTaken::kResumeLatest) {
    options.folder = run::find_latest_run(config, options.folder);
    options.if_taken = IfTaken::kResume;
  }
  std::vector<std::filesystem::path> resumed;
  if (options.if_taken == IfTaken::kResume) {
    resumed = run::RunFolder::runs_of_sweep(options.folder);
    resumed.insert(resumed.begin(), options.folder);
  }
  config::Settings settings = config::read_settings(config, run::weights_of(resumed));
  checking::screen_for_training(settings);
  const run::Fingerprints fingerprints = run::fingerprints_of(settings);
  if (!settings.seeds.empty()) return run::train_seeds(settings, fingerprints, options);
  return {run::SingleRun(std::move(settings), fingerprints, options).train()};
}

}  // namespace shoal
