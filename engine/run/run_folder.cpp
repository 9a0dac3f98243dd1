#include "run/run_folder.h"

#include <fmt/format.h>
#include <shoal/error.h>

#include <nlohmann/json.hpp>

namespace shoal::run {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

Json or_null(std::optional<double> value) { return value ? Json(*value) : Json(); }

Json to_json(const PolicyMetrics& policy) {
  Json json{{"episodes", policy.episodes},
            {"return_mean", or_null(policy.return_mean)},
            {"episode_length", or_null(policy.episode_length)}};
  if (const auto& update = policy.update) {
    const auto measured = [&](std::optional<double> value) { return update->samples > 0 ? or_null(value) : Json(); };
    json.update({{"samples", update->samples},
                 {"policy_loss", measured(update->policy_loss)},
                 {"value_loss", measured(update->value_loss)},
                 {"value_target", measured(update->value_target)},
                 {"entropy", measured(update->entropy)},
                 {"approx_kl", measured(update->approx_kl)},
                 {"clip_fraction", measured(update->clip_fraction)},
                 {"explained_variance", measured(update->explained_variance)},
                 {"gradient_norm", measured(update->gradient_norm)},
                 {"learning_rate", update->learning_rate}});
  }
  return json;
}

}  // namespace

bool RunFolder::holds_run(const fs::path& folder) {
  std::error_code unreadable;
  return fs::exists(folder / kConfig, unreadable);
}

bool RunFolder::holds_results(const fs::path& folder) {
  std::error_code unreadable;
  return fs::exists(folder / kWeights, unreadable) || fs::exists(folder / kMetrics, unreadable);
}

fs::path RunFolder::create_numbered(const fs::path& name) {
  const std::string base = (name / "").parent_path().string();
  for (int number = 1;; ++number) {
    fs::path folder = number == 1 ? base : fmt::format("{}-{}", base, number);
    if (!fs::exists(folder) && create_folder(folder)) return folder;
  }
}

RunFolder::RunFolder(const fs::path& folder, RunOptions::IfTaken if_taken) {
  using IfTaken = RunOptions::IfTaken;
  folder_ = if_taken == IfTaken::kRenumber ? create_numbered(folder) : folder;
  if (fs::exists(folder_) && !fs::is_directory(folder_)) {
    throw ConfigError(fmt::format("{} is a file; choose a folder for the run", folder_.string()));
  }
  created_ = if_taken == IfTaken::kRenumber || create_folder(folder_);
  lock_.emplace(folder_);
  for (const char* name : {kWeights, kMetrics, kConfig}) {
    if (if_taken == IfTaken::kOverwrite || !fs::exists(folder_ / name)) continue;
    throw ConfigError(fmt::format("{} already holds {}; choose another folder with --out, or pass --overwrite",
                                  folder_.string(), name));
  }
}

RunFolder::~RunFolder() {
  lock_.reset();
  std::error_code not_empty;
  if (created_) fs::remove(folder_, not_empty);
}

void RunFolder::begin(const std::string& resolved_config) {
  replace_file(folder_ / kConfig, resolved_config);
  metrics_.emplace(folder_ / kMetrics);
}

void RunFolder::log(const Metrics& metrics) {
  Json line{{"iteration", metrics.iteration}, {"env_steps", metrics.env_steps}, {"agent_steps", metrics.agent_steps}};
  for (const PolicyMetrics& policy : metrics.policies) line["policies"][policy.name] = to_json(policy);
  for (const auto& [name, mean] : metrics.environment) line["environment"][name] = mean;
  metrics_->write(line.dump() + "\n");
}

}  // namespace shoal::run
