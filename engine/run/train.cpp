#include <shoal/run.h>

#include "run/single_run.h"
#include "run/sweep.h"

namespace shoal {

std::vector<Run> train(const Config& config, const RunOptions& options) {
  const std::filesystem::path weights = options.folder / run::RunFolder::kWeights;
  std::error_code unreadable;
  const bool goes_on = options.if_taken == RunOptions::IfTaken::kResume && std::filesystem::exists(weights, unreadable);
  config::Settings settings = config::read_settings(config, goes_on ? weights : "");
  if (options.folder.empty()) throw ConfigError("the run's folder has an empty name");
  if (!settings.seeds.empty()) return run::train_seeds(settings, options);
  return {run::SingleRun(std::move(settings), options).train()};
}

}  // namespace shoal
