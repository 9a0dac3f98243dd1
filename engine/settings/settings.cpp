#include "engine/settings/settings.h"

#include <fmt/format.h>

#include <limits>
#include <set>

#include "engine/base/hash.h"
#include "engine/base/wording.h"
#include "engine/config/yaml.h"
#include "engine/settings/stages.h"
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

void read_budget(Section& train, std::int64_t default_env_steps, Settings& settings) {
  settings.rollout_steps =
      train.integer({"rollout_steps", "The steps of each environment in one iteration."}, 32, {1, 1'000'000});
  settings.env_steps =
      train.long_integer({"env_steps", "The budget, which is rounded up to whole iterations.", Key::kNoted},
                         default_env_steps, {1, kMaxEnvSteps});
  settings.given_iterations =
      train.integer_or_auto({"iterations", "A budget that overrides `train.env_steps`.", Key::kFree}, {1, kMostInt});
  train.require(settings.num_envs == 0 || settings.iterations() < kMostInt || settings.given_iterations, "env_steps",
                "takes over 2^31 iterations; lower it or raise num_envs");
  settings.shaping_weight = train.schedule(
      {"shaping_weight", "The weight of an environment's [shaped rewards](authoring.md#shaped-rewards) in learning."},
      Schedule{{{0, 1}, {0, 0, 50}}}, {0, 1e6f}, settings.schedule_steps());
  settings.alternate_every = train.integer(
      {"alternate_every",
       "The iterations of each [turn to learn](economies.md#alternation); with 0 all policies learn at once.",
       Key::kNoted},
      0, {0, kMostInt});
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
  std::ranges::copy(settings.environment->metric_names, std::back_inserter(names));
  eval.metric = section.text(
      Key("metric", "The score: a metric of the environment, or a policy's name for its return.", Key::kFree)
          .by_default("the return, if one policy learns"),
      "");
  section.require(eval.metric.empty() || std::ranges::count(names, eval.metric) > 0, "metric",
                  "is neither a metric of the environment nor a policy that learns; " + suggest(eval.metric, names));
  const bool has_one_score = learners.size() == 1 && !settings.league.is_on();  // an evaluation does not play the pool
  if (eval.metric.empty() && has_one_score) eval.metric = learners.front();
  eval.keeps_best = has_one_score && settings.stages.empty();  // the stages' scores are of different games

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

/// What a config is read with, besides its own keys.
struct Reading {
  const std::vector<std::filesystem::path>& resumed;
  const std::string& variant;
  std::span<const PolicySettings> earlier = {};  // the policies of the stage before
};

Settings read_one(const Config& config, const Reading& reading);

/// Past the first stage, a policy that has weights keeps them, in place of those that the config loads.
Config without_loads(Config config, std::span<const PolicySettings> earlier) {
  for (const PolicySettings& policy : earlier) {
    for (const char* key : {".load", ".load_policy"}) {
      if (policy.has_weights()) config.set("policies." + policy.name + key, "null");
    }
  }
  return config;
}

void read_stages(Section& root, const Config& config, Reading reading, Settings& settings) {
  root.declare({"stages", "Trains in [stages](economies.md#stages), each with a budget and overrides.", Key::kFree},
               "a list");
  std::vector<StageEntry> entries = stage_entries(tree_of(config), settings.env_steps);
  if (entries.empty()) return;
  std::int64_t total = 0;
  for (const StageEntry& entry : entries) total += entry.env_steps.value_or(0);
  if (entries.back().env_steps && std::abs(total - settings.env_steps) > std::ssize(entries)) {  // shares are rounded
    const Value* budget = tree_of(config).find_at("train.env_steps");
    root.require(
        budget != nullptr && budget->is_scalar() && budget->origin.empty(), "stages",
        fmt::format(
            "add up to {} env steps, but train.env_steps is {}; leave out that key, or the last stage's env_steps",
            total, settings.env_steps));
    entries.back().env_steps.reset();  // an override of the run's budget stretches or cuts it
  }
  Value recorded = Value::list({});
  settings.stages.reserve(entries.size());  // so that `reading.earlier` stays valid
  for (std::int64_t first = 0; const StageEntry& entry : entries) {
    const std::size_t index = settings.stages.size();
    const auto sets_env = [](const Value& value) { return value.key.starts_with("env."); };
    TrainingStage& stage =
        settings.stages.emplace_back(TrainingStage{entry.name, first, std::ranges::any_of(entry.overrides, sets_env)});
    try {
      const Config own = config_of_stage(without_loads(config, reading.earlier), index, settings.env_steps);
      stage.settings = read_one(with_value(own, "eval", {}), reading);
    } catch (const ConfigError& error) {
      throw ConfigError(fmt::format("in stage {}: {}", index + 1, error.what()));
    }
    const auto name = &PolicySettings::name;
    root.require(std::ranges::is_permutation(stage.settings.policies, settings.policies, {}, name, name), "stages",
                 fmt::format("has other policies in stage {} than the config; name each under `policies`", index + 1));
    recorded.items.push_back(resolved_entry(entry, stage.settings.resolved));
    reading.earlier = stage.settings.policies;
    first += entry.env_steps.value_or(0);
  }
  root.record("stages", recorded);
}

Settings read_one(const Config& config, const Reading& reading) {
  Settings settings;
  settings.resolved = Section::read(&tree_of(config), "", [&](Section& root) {
    root.refuse_misspelt({"env"});
    root.declare("env", "");  // it is listed first, but its schedules need the budget
    read_sizes(root, settings);
    read_seeds(root, settings);
    read_machine(root, settings);
    const std::int64_t default_env_steps = budget_of_stages(tree_of(config)).value_or(1'000'000);
    root.section("train", [&](Section& train) { read_budget(train, default_env_steps, settings); });
    read_env(root, settings);
    const PolicyContext context{.env = settings.environment->spec,
                                .env_steps = settings.schedule_steps(),
                                .rollout_steps = settings.rollout_steps,
                                .run = run_of(config),
                                .resumed = reading.resumed,
                                .seed = settings.seeds.empty() ? settings.seed : settings.seeds.front(),
                                .variant = reading.variant,
                                .earlier = reading.earlier};
    root.section("policies", [&](Section& all) { settings.policies = read_policies(all, context); });
    root.section("league", [&](Section& league) { settings.league = read_league(league, context, settings.policies); });
    read_stages(root, config, reading, settings);
    root.section("eval", [&](Section& eval) { read_eval(eval, settings); });
    root.declare({"sweep", "Trains a run for each [combination of values](experiments.md#sweeps) of the keys below it.",
                  Key::kFree},
                 "keys");
  });
  return settings;
}

}  // namespace

void Settings::set_num_envs(int count) {
  num_envs = count;
  resolved.put("num_envs", Value::plain(std::to_string(count)));
}

std::int64_t Settings::start_of(int stage) const {
  return stage == 0
             ? 0
             : kernels::divide_up(stages[stage].first_env_step, std::max<std::int64_t>(env_steps_per_iteration(), 1));
}

int Settings::stage_after(std::int64_t iterations) const {
  int stage = 0;
  while (stage + 1 < stage_count() && start_of(stage + 1) <= iterations) ++stage;
  return stage;
}

Settings Settings::in_stage(int stage) const {
  Settings own = *this;
  if (stages.empty()) return own;
  own.stages.clear();
  static_cast<StageSettings&>(own) = stages[stage].settings;
  for (const char* key : {"num_envs", "seed", "seeds", "eval"}) own.resolved.put(key, *resolved.find(key));
  const std::int64_t first = stages[stage].first_env_step;
  own.resolved.put("stage", to_value(fmt::format("{}, from env step {}", stage + 1, first)));
  for (int earlier = 0; earlier < stage; ++earlier) {  // so that a resume cannot change what has been
    Value entry = resolved.find("stages")->items[earlier];
    std::erase_if(entry.items, [](const Value& item) { return item.key == "name" || item.key.ends_with(".load"); });
    own.resolved.put(fmt::format("finished stage {}", earlier + 1), to_value(emit_yaml(entry)));
  }
  own.env_steps = std::max<std::int64_t>(
      (stage + 1 < stage_count() ? stages[stage + 1].first_env_step : schedule_steps()) - first, 1);
  own.given_iterations.reset();
  if (stage > 0) own.seed = mix(mix(kEmptyHash, seed), stage) >> 1;
  return own;
}

Settings read_settings(const Config& config, const std::vector<std::filesystem::path>& resumed,
                       const std::string& variant) {
  const std::vector<Variant> variants = variants_of(config);
  return variants.empty() ? read_one(config, {resumed, variant})
                          : read_one(variants.front().config, {resumed, variants.front().name});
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
