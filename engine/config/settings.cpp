#include "config/settings.h"

#include <limits>

namespace shoal::config {
namespace {

constexpr int kMostInt = std::numeric_limits<int>::max();

void read_machine(Section& root, Settings& settings) {
  const std::string device = root.text("device", "auto");
  try {
    settings.device = devices::parse_request(device);
  } catch (const ConfigError& error) {
    root.refuse("device", error.what());
  }
  settings.threads = root.integer_or_auto("threads", {1, 1024});
  settings.cuda.bf16 = root.choice("precision", 0, {"bf16", "fp32"}) == 0;
  settings.cuda.graphs = root.flag("cuda_graphs", true);
}

void read_budget(Section& train, Settings& settings) {
  settings.rollout_steps = train.integer("rollout_steps", 32, {1, 1'000'000});
  const std::int64_t env_steps = train.long_integer("env_steps", 1'000'000, {1, 1'000'000'000'000'000});
  const std::optional<int> iterations = train.integer_or_auto("iterations", {1, kMostInt});
  settings.iterations_given = iterations.has_value();
  settings.iterations = iterations ? *iterations : kernels::divide_up(env_steps, settings.env_steps_per_iteration());
  train.require(settings.iterations <= kMostInt, "env_steps", "takes over 2^31 iterations; lower it or raise num_envs");
  settings.checkpoint_every = train.integer("checkpoint_every", 100, {0, kMostInt});
}

}  // namespace

Settings read_settings(const Config& config) {
  Settings settings;
  settings.resolved = Section::read(&tree_of(config), "", [&](Section& root) {
    root.section("env", [&](Section& env) { settings.environment = sim::read_environment(env); });
    settings.num_envs = root.integer("num_envs", 64, {1, 1 << 30});
    settings.seed = root.long_integer("seed", 0, {0, std::numeric_limits<std::int64_t>::max()});
    read_machine(root, settings);
    root.section("train", [&](Section& train) { read_budget(train, settings); });
    root.section("policies", [&](Section& all) { settings.policies = read_policies(all, settings.environment->spec); });
  });
  return settings;
}

}  // namespace shoal::config
