#include "config/settings.h"

#include <limits>
#include <set>

#include "devices/request.h"

namespace shoal::config {
namespace {

constexpr int kMostInt = std::numeric_limits<int>::max();
constexpr std::size_t kMaxSeeds = 1024;

void read_env(Section& root, Settings& settings) {
  root.refuse_misspelt({"env"});
  root.section("env", [&](Section& env) {
    env.refuse_misspelt({"name", "plugin"});
    settings.environment = sim::read_environment(env);
  });
}

void read_seeds(Section& root, Settings& settings) {
  settings.seed = root.long_integer("seed", 0, {0, std::numeric_limits<std::int64_t>::max()});
  const std::vector<int>& seeds = settings.seeds = root.integers("seeds", {}, {0, kMostInt});
  root.require(seeds.size() <= kMaxSeeds, "seeds", "may list 1024 seeds");
  root.require(std::set(seeds.begin(), seeds.end()).size() == seeds.size(), "seeds", "lists a seed twice");
}

void read_machine(Section& root, Settings& settings) {
  settings.machine = read_machine_settings(root);
  try {
    devices::parse_request(settings.machine.device);
  } catch (const ConfigError& error) {
    root.refuse("device", error.what());
  }
}

void read_budget(Section& train, Settings& settings) {
  settings.rollout_steps = train.integer("rollout_steps", 32, {1, 1'000'000});
  settings.env_steps = train.long_integer("env_steps", 1'000'000, {1, kMaxEnvSteps});
  settings.given_iterations = train.integer_or_auto("iterations", {1, kMostInt});
  train.require(settings.num_envs == 0 || settings.iterations() < kMostInt || settings.given_iterations, "env_steps",
                "takes over 2^31 iterations; lower it or raise num_envs");
  settings.checkpoint_every = train.integer("checkpoint_every", 100, {0, kMostInt});
  settings.keep_checkpoints = train.integer("keep_checkpoints", 3, {1, kMostInt});
  settings.checking = static_cast<Settings::Checking>(train.choice("check", 0, {"start", "always", "never"}));
  settings.accept_changed_env = train.flag("accept_changed_env", false);
  train.record("accept_changed_env", {});  // it holds for one command, and not for every resume from the run's config
}

}  // namespace

void Settings::set_num_envs(int count) {
  num_envs = count;
  resolved.put("num_envs", Value::plain(std::to_string(count)));
}

std::int64_t Settings::iterations() const {
  if (given_iterations) return *given_iterations;
  return std::min<std::int64_t>(kernels::divide_up(env_steps, env_steps_per_iteration()), kMostInt);
}

std::int64_t Settings::schedule_steps() const {
  const double given = given_iterations.value_or(0) * static_cast<double>(env_steps_per_iteration());
  return std::max(env_steps, static_cast<std::int64_t>(std::min(given, 0x1p62)));
}

Settings read_settings(const Config& config, const std::vector<std::filesystem::path>& resumed) {
  Settings settings;
  settings.resolved = Section::read(&tree_of(config), "", [&](Section& root) {
    read_env(root, settings);
    settings.num_envs = root.has("num_envs") ? root.integer_or_auto("num_envs", {1, kMaxEnvs}).value_or(0)
                                             : root.integer("num_envs", 64, {1, kMaxEnvs});
    settings.shards = root.integer_or_auto("shards", {1, 65'536});
    read_seeds(root, settings);
    read_machine(root, settings);
    root.section("train", [&](Section& train) { read_budget(train, settings); });
    root.section("policies", [&](Section& all) {
      settings.policies = read_policies(all, {settings.environment->spec, settings.schedule_steps(),
                                              settings.rollout_steps, run_of(config), resumed});
    });
  });
  return settings;
}

}  // namespace shoal::config
