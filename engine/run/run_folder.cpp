#include "run/run_folder.h"

#include <fmt/format.h>
#include <shoal/error.h>

#include <nlohmann/json.hpp>

namespace shoal::run {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

Json to_json(const PolicyMetrics& policy) {
  Json json{{"episodes", policy.episodes},
            {"return_mean", policy.return_mean ? Json(*policy.return_mean) : Json()},
            {"episode_length", policy.episode_length ? Json(*policy.episode_length) : Json()}};
  if (const auto& update = policy.update) {
    json.update({{"samples", update->samples},
                 {"policy_loss", update->policy_loss},
                 {"value_loss", update->value_loss},
                 {"entropy", update->entropy},
                 {"approx_kl", update->approx_kl},
                 {"clip_fraction", update->clip_fraction},
                 {"explained_variance", update->explained_variance},
                 {"gradient_norm", update->gradient_norm},
                 {"learning_rate", update->learning_rate}});
  }
  return json;
}

}  // namespace

bool RunFolder::holds_run(const fs::path& folder) {
  std::error_code unreadable;
  return fs::exists(folder / kConfig, unreadable);
}

void RunFolder::expect_free(const fs::path& folder, bool overwrite) {
  if (folder.empty()) throw ConfigError("the run's folder has an empty name");
  if (fs::exists(folder) && !fs::is_directory(folder)) {
    throw ConfigError(fmt::format("{} is a file; choose a folder for the run", folder.string()));
  }
  for (const char* name : {kWeights, kMetrics, kConfig}) {
    if (overwrite || !fs::exists(folder / name)) continue;
    throw ConfigError(fmt::format("{} already holds {}; choose another folder with --out, or pass --overwrite",
                                  folder.string(), name));
  }
}

RunFolder::RunFolder(fs::path folder, const std::string& resolved_config) : folder_(std::move(folder)) {
  std::error_code error;
  fs::create_directories(folder_, error);
  if (error) throw std::system_error(error, "cannot create " + folder_.string());
  replace_file(folder_ / kConfig, resolved_config);
  metrics_.emplace(folder_ / kMetrics);
}

void RunFolder::log(const Metrics& metrics) {
  Json line{{"iteration", metrics.iteration}, {"env_steps", metrics.env_steps}, {"agent_steps", metrics.agent_steps}};
  for (const PolicyMetrics& policy : metrics.policies) line["policies"][policy.name] = to_json(policy);
  metrics_->write(line.dump() + "\n");
}

}  // namespace shoal::run
