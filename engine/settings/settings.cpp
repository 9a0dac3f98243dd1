#include "engine/settings/settings.h"

#include <fmt/format.h>

#include <limits>
#include <set>

#include "engine/base/hash.h"
#include "engine/base/wording.h"
#include "engine/config/yaml.h"
#include "engine/settings/sweep.h"

namespace shoal::engine {
namespace {

constexpr int kMostInt = std::numeric_limits<int>::max();

void read_env(Section& root, Settings& settings) {
  root.section("env", [&](Section& env) {
    env.refuse_misspelt({"name", "plugin"});
    settings.environment = read_environment(env, settings.schedule_steps());
  });
}

void read_sizes(Section& root, Settings& settings) {
  const Key key{"num_envs",
                "The environments that step together, over all devices and ranks; `auto` [fills the "
                "devices](devices.md#memory)."};
  settings.num_envs = root.integer_or_auto(key, {1, kMaxEnvs}, 64).value_or(0);
  settings.shards = root.integer_or_auto(
      {"shards",
       "The parts that the environments are cut into. It is at most `num_envs`, and is raised to one for each rank.",
       Key::kFree},
      {1, 65'536});
}

void read_seeds(Section& root, Settings& settings) {
  settings.seed = root.long_integer({"seed", "The seed of the starts, the actions, the weights and the shuffles."}, 0,
                                    {0, std::numeric_limits<std::int64_t>::max()});
  const std::vector<int>& seeds = settings.seeds = root.integers(
      {"seeds", "Trains an independent run for each of these, in place of `seed`.", Key::kFree}, {}, {0, kMostInt});
  root.require(seeds.size() <= kMaxSweepRuns, "seeds", "may list 1024 seeds");
  root.require(std::set(seeds.begin(), seeds.end()).size() == seeds.size(), "seeds", "lists a seed twice");
}

void read_machine(Section& root, Settings& settings) {
  settings.machine = read_machine_settings(root);
  try {
    parse_request(settings.machine.device);
  } catch (const ConfigError& error) {
    root.refuse("device", error.what());
  }
}

void read_budget(Section& train, Settings& settings) {
  settings.rollout_steps =
      train.integer({"rollout_steps", "The steps of each environment in one iteration."}, 32, {1, 1'000'000});
  settings.env_steps = train.long_integer(
      {"env_steps", "The budget, which is rounded up to whole iterations.", Key::kNoted}, 1'000'000, {1, kMaxEnvSteps});
  settings.given_iterations =
      train.integer_or_auto({"iterations", "A budget that overrides `train.env_steps`.", Key::kFree}, {1, kMostInt});
  train.require(settings.num_envs == 0 || settings.iterations() < kMostInt || settings.given_iterations, "env_steps",
                "takes over 2^31 iterations; lower it or raise num_envs");
  settings.shaping_weight = train.schedule(
      {"shaping_weight", "The weight of an environment's [shaped rewards](authoring.md#shaped-rewards) in learning."},
      Schedule{{{0, 1}, {0, 0, 50}}}, {0, 1e6f}, settings.schedule_steps());
  settings.checkpoint_every = train.integer(
      {"checkpoint_every", "The iterations between [checkpoints](resuming.md); 0 saves only at the end.", Key::kFree},
      100, {0, kMostInt});
  settings.keep_checkpoints =
      train.integer({"keep_checkpoints", "How many of the latest checkpoints are kept.", Key::kFree}, 3, {1, kMostInt});
  settings.weights_every = train.integer({"weights_every",
                                          "The iterations between [copies of the "
                                          "weights](experiments.md#earlier-weights), which are all kept; 0 for none.",
                                          Key::kFree},
                                         0, {0, kMostInt});
  settings.checking = static_cast<Settings::Checking>(
      train.choice({"check", "When [an environment is checked](authoring.md#checks-in-training).", Key::kFree}, 0,
                   {"start", "always", "never"}));
  settings.accept_changed_env = train.flag(
      {"accept_changed_env", "Lets one resume go on with a table, a pool or a plug-in that has changed.", Key::kFree},
      false);
  train.record("accept_changed_env", {});  // it holds for one command, and not for every resume from the run's config
}

void read_eval(Section& section, Settings& settings) {
  EvalSettings& eval = settings.eval;
  eval.every = section.integer(
      {"every", "The iterations between [evaluations](experiments.md#evaluation-in-training); 0 for none.", Key::kFree},
      0, {0, kMostInt});
  eval.episodes = section.integer({"episodes", "The episodes of each evaluation.", Key::kFree}, 256, {1, 1'000'000});
  eval.greedy = section.flag({"greedy", "Whether an evaluation takes the likeliest actions.", Key::kFree}, false);

  std::vector<std::string> learners;
  for (const PolicySettings& policy : settings.policies) {
    if (policy.learns()) learners.push_back(policy.name);
  }
  std::vector<std::string> names = learners;
  for (const MetricSpec& metric : settings.environment->spec.metrics) names.push_back(metric.name);
  eval.metric = section.text(
      Key("metric", "The score: a metric of the environment, or a policy's name for its return.", Key::kFree)
          .by_default("the return, if one policy learns"),
      "");
  section.require(eval.metric.empty() || std::ranges::count(names, eval.metric) > 0, "metric",
                  "is neither a metric of the environment nor a policy that learns; " + suggest(eval.metric, names));
  eval.keeps_best = learners.size() == 1 && !settings.league.is_on();  // an evaluation does not play the pool
  if (eval.metric.empty() && eval.keeps_best) eval.metric = learners.front();

  const float target =
      section.real({"target", "The run ends once an evaluation scores this much.", Key::kFree}, 0, {-1e30f, 1e30f});
  if (!section.has("target")) return section.record("target", {});
  eval.target = target;
  section.require(eval.every > 0, "target", "needs evaluations; set eval.every");
  section.require(!eval.metric.empty(), "target", "needs a score; set eval.metric to " + list_words(names));
}

void flatten(const Value& section, const std::string& prefix, std::map<std::string, std::string>& keys) {
  for (const Value& item : section.items) {
    if (prefix.empty() && std::ranges::count(local_keys(), item.key) > 0) continue;
    if (item.kind == Value::Kind::kMap) {
      flatten(item, prefix + item.key + ".", keys);
      continue;
    }
    std::string text = item.is_scalar() ? item.text : emit_yaml(item);
    if (text.ends_with('\n')) text.pop_back();
    const bool is_long = !item.is_scalar() && text.size() > 80;
    keys[prefix + item.key] = is_long ? fmt::format("a value with hash {:x}", hash_bytes(text)) : text;
  }
}

}  // namespace

void Settings::set_num_envs(int count) {
  num_envs = count;
  resolved.put("num_envs", Value::plain(std::to_string(count)));
}

Settings read_settings(const Config& config, const std::vector<std::filesystem::path>& resumed) {
  if (const std::vector<Variant> variants = variants_of(config); !variants.empty())
    return read_settings(variants.front().config, resumed);
  Settings settings;
  settings.resolved = Section::read(&tree_of(config), "", [&](Section& root) {
    root.refuse_misspelt({"env"});
    root.declare("env", "");  // it is listed first, but its schedules need the budget
    read_sizes(root, settings);
    read_seeds(root, settings);
    read_machine(root, settings);
    root.section("train", [&](Section& train) { read_budget(train, settings); });
    read_env(root, settings);
    const PolicyContext context{settings.environment->spec, settings.schedule_steps(), settings.rollout_steps,
                                run_of(config), resumed};
    root.section("policies", [&](Section& all) { settings.policies = read_policies(all, context); });
    root.section("league", [&](Section& league) { settings.league = read_league(league, context, settings.policies); });
    root.section("eval", [&](Section& eval) { read_eval(eval, settings); });
    root.declare({"sweep", "Trains a run for each [combination of values](experiments.md#sweeps) of the keys below it.",
                  Key::kFree},
                 "keys");
  });
  return settings;
}

std::map<std::string, std::string> portable_keys(const Value& resolved) {
  std::map<std::string, std::string> keys;
  flatten(resolved, "", keys);
  return keys;
}

Key::Change change_of(const Value& resolved, const std::string& path) {
  const Value* value = resolved.find_at(path);
  return value != nullptr && value->declaration ? value->declaration->change : Key::kRefused;
}

}  // namespace shoal::engine
