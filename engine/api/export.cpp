#include <fmt/format.h>
#include <shoal/export.h>

#include "engine/base/files.h"
#include "engine/onnx/greedy_policy.h"
#include "engine/train/ownership.h"
#include "engine/train/worker.h"

namespace shoal {

void export_onnx(const Config& config, const std::filesystem::path& file, const std::string& policy) {
  engine::checked_extension(file, {".onnx"});
  const engine::Settings settings = engine::read_settings(config);
  const engine::WeightsByName all = engine::starting_weights(settings);
  const engine::PolicyWeights& weights = engine::pick_weights(all, policy);
  const std::string& name = policy.empty() ? all.begin()->first : policy;
  const engine::PolicySettings& own =
      *std::ranges::find(settings.policies, engine::policy_of(name), &engine::PolicySettings::name);
  if (own.loaded.empty())
    throw ConfigError(
        fmt::format("the policy {} is untrained; export a run's folder, or give the policy `load`", own.name));
  engine::replace_file(file, engine::onnx::greedy_policy(name, weights, own.agent_set.actions.masked));
}

}  // namespace shoal
