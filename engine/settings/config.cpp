#include <fmt/format.h>
#include <shoal/config.h>
#include <shoal/detail/installation.h>

#include "engine/base/files.h"
#include "engine/base/library.h"
#include "engine/base/run_files.h"
#include "engine/base/scalars.h"
#include "engine/base/wording.h"
#include "engine/config/yaml.h"
#include "engine/settings/settings.h"
#include "engine/settings/stages.h"
#include "engine/settings/sweep.h"
#include "engine/settings/warpdrive.h"
#include "engine/sim/registry.h"

namespace shoal {

namespace fs = std::filesystem;
using engine::Value;

namespace {

/// The path itself where it exists. Otherwise the config that ships with shoal as NAME or
/// configs/NAME.yaml, if there is one. Throws for a bare name that is neither.
fs::path find_config(const fs::path& path) {
  std::error_code unreadable;
  const fs::file_status status = fs::symlink_status(path, unreadable);
  // A run's folder is often named after its config.
  if (path.is_absolute() || (fs::exists(status) && !fs::is_directory(status))) return path;
  std::string name = path.lexically_normal();
  if (name.starts_with("configs/") && name.ends_with(".yaml"))
    name = fs::path(name).lexically_relative("configs").replace_extension();
  const std::map<std::string, fs::path> shipped = detail::shipped_configs();
  if (const auto found = shipped.find(name); found != shipped.end()) return found->second.lexically_normal();
  if (fs::exists(status) || path.has_extension() || shipped.empty()) return path;
  std::vector<std::string> names;
  names.reserve(shipped.size());
  for (const auto& config : shipped) names.push_back(config.first);
  throw ConfigError(fmt::format("{} is neither a file nor one of shoal's configs; {}", engine::quote(path.string()),
                                engine::suggest(name, names)));
}

void mark_plugin(Value& tree, const std::function<bool(const Value&)>& distrust) {
  const Value* env = tree.find("env");
  if (env == nullptr || env->find("plugin") == nullptr) return;
  Value plugin = *env->find("plugin");
  plugin.distrusted = distrust(plugin);
  tree.put_at("env.plugin", std::move(plugin));
}

void screen_plugin(Value& tree, const fs::path& run_folder) {
  mark_plugin(tree, [&](const Value& plugin) { return !engine::is_own_plugin(plugin.text, run_folder); });
}

/// A shell strips quotes, so YAML's special characters could otherwise silently drop a part of the value.
void expect_read_as_typed(const std::string& yaml, const Value& value) {
  const std::size_t start = yaml.find_first_not_of(" \t\r\n");
  if (start == std::string::npos) return;
  const bool is_bare = value.kind == Value::Kind::kPlain || value.kind == Value::Kind::kNull;
  if (is_bare && std::ranges::count(yaml, '#') > std::ranges::count(value.text, '#'))
    throw ConfigError("# would start a comment; put the value in quotes");
  const bool has_sign = std::string_view("&|>%").find(yaml[start]) != std::string::npos || yaml.starts_with("---") ||
                        yaml.starts_with("... ") || yaml == "...";
  if ((is_bare && has_sign) || (has_sign && value.is_scalar() && value.text.empty()))
    throw ConfigError(fmt::format("YAML gives {} a meaning of its own; put the value in quotes", yaml[start]));
}

/// Clears any existing key that would take precedence over `key`, which is about to be set.
void clear_conflicting_keys(const std::string& key, const Value& given, Value& tree) {
  engine::clear_other_sources(key, given, tree, [](const Value& other) { return !other.origin.empty(); });
  if (key == "seed" && tree.find("seeds") != nullptr) tree.put("seeds", {});
  const Value* train = tree.find("train");
  const Value* iterations = train != nullptr ? train->find("iterations") : nullptr;
  // Only a file's `iterations` is cleared. As two overrides, one sets the schedules' length and the other the stop.
  if (key == "train.env_steps" && iterations != nullptr && !iterations->origin.empty())
    tree.put_at("train.iterations", {});
  const std::string parent = key.substr(0, key.rfind('.') + 1);
  const auto replaces = [&](const char* name, const char* other) {
    const Value* value = tree.find_at(parent + other);
    if (parent.starts_with("policies.") && key == parent + name && value != nullptr && !value->origin.empty())
      tree.put_at(parent + other, {});
  };
  replaces("network", "hidden");
  replaces("network", "gru_size");
  replaces("hidden", "network");
}

/// The config of the stage that some weights of a run come from.
Config at_stage_of(const fs::path& weights, const Config& config) {
  const Value* given = tree_of(config).find_at("train.env_steps");
  const std::int64_t budget = engine::parse_integer(given != nullptr ? given->text : "").value_or(1);
  const auto count = static_cast<int>(engine::stage_entries(tree_of(config), budget).size());
  if (count == 0) return config;
  const int number = engine::parse_count(engine::load_remark(weights, engine::kStageRemark)).value_or(count);
  return engine::config_of_stage(config, std::clamp(number, 1, count) - 1, budget);
}

}  // namespace

std::map<std::string, fs::path> detail::shipped_configs() {
  std::map<std::string, fs::path> by_name;
  std::error_code missing;
  const fs::path folder = engine::shipped_configs_folder();
  for (const fs::path& file : fs::recursive_directory_iterator(folder, missing)) {
    if (file.extension() == ".yaml") by_name[file.lexically_relative(folder).replace_extension()] = file;
  }
  return by_name;
}

Config::Config() : Config(Value::map()) {}

Config::Config(Value tree) {
  if (tree.kind != Value::Kind::kMap && tree.kind != Value::Kind::kNull) {
    engine::refuse_at(tree.origin, "a config must hold lines of the form `key: value`, not " + tree.describe());
  }
  if (engine::is_warpdrive(tree)) tree = engine::translate_warpdrive(tree, notes_);
  tree_ = std::make_shared<Value>(std::move(tree));
}

const Value& tree_of(const Config& config) { return *config.tree_; }

Config with_value(Config config, const std::string& key, const Value& value) { return config.put(key, value); }

Config Config::load(const fs::path& path) {
  const fs::path file = find_config(path);
  Value tree = engine::parse_yaml(engine::read_file(file, engine::kMaxYamlBytes), file.string());
  const fs::path folder = fs::absolute(file).parent_path();
  if (engine::RunFiles::holds_results(folder)) screen_plugin(tree, folder);
  return Config(std::move(tree));
}

Config Config::parse(const std::string& yaml) { return Config(engine::parse_yaml(yaml, "config")); }

Config Config::from_run(const fs::path& run) {
  std::error_code unreadable;
  const bool is_file = fs::is_regular_file(run, unreadable);
  const fs::path folder = is_file ? engine::RunFiles::folder_around(run) : run;
  if (is_file && !engine::RunFiles::holds_run(folder)) {
    throw ConfigError(fmt::format("{} is in no run's folder; name a run, and give it this file with policies.NAME.load",
                                  run.string()));
  }
  if (!engine::RunFiles::holds_run(folder)) {
    if (const auto runs = engine::RunFiles::runs_of_sweep(folder); !runs.empty())
      throw ConfigError(
          fmt::format("{} holds a sweep; name one of its runs, such as {}", folder.string(), runs[0].string()));
    throw ConfigError(fmt::format("{} holds no run; name a folder that `shoal train` wrote", folder.string()));
  }
  if (!is_file && !fs::exists(folder / engine::RunFiles::kWeights))
    throw ConfigError(fmt::format("{} holds no weights yet; they come with its first checkpoint", folder.string()));
  Value tree = tree_of(at_stage_of(run, load(folder / engine::RunFiles::kConfig)));
  screen_plugin(tree, folder);
  for (const std::string& key : engine::local_keys()) tree.put(key, {});
  for (const char* key : {"shards", "league", "eval", "sweep"}) tree.put(key, {});
  const Value* policies = tree.find("policies");
  for (const Value& policy : policies != nullptr ? std::vector(policies->items) : std::vector<Value>{}) {
    const auto forget = [&](const std::string& key) { tree.put_at("policies." + policy.key + "." + key, {}); };
    if (const Value* mode = policy.find("mode"); mode != nullptr && mode->text != "random") forget("mode");
    std::ranges::for_each(std::array{"load", "load_policy", "network_per_agent"}, forget);
    std::ranges::for_each(engine::keys_in_weights(), forget);  // the weights may yet be swapped for another run's
  }
  Config config(std::move(tree));
  config.run_ = run;
  return config;
}

Config& Config::set(const std::string& key, const std::string& yaml) {
  Value value;
  try {
    value = engine::parse_yaml(yaml, "");
    expect_read_as_typed(yaml, value);
  } catch (const ConfigError& error) {
    throw ConfigError(fmt::format("cannot set {} to {}: {}", key, engine::quote(yaml), error.what()));
  }
  return put(key, std::move(value));
}

Config& Config::set_text(const std::string& key, const std::string& text) { return put(key, Value::quoted(text)); }

Config& Config::put(const std::string& key, Value value) {
  for (const char* section : {"trainer.", "saving.", "sampler."}) {
    if (!key.starts_with(section)) continue;
    throw ConfigError(
        fmt::format("{} is a key of WarpDrive's; an override takes shoal's, such as num_envs or "
                    "train.env_steps, which the run's config.yaml lists",
                    engine::quote(key)));
  }
  auto tree = std::make_shared<Value>(*tree_);
  if (value.kind != Value::Kind::kNull) clear_conflicting_keys(key, value, *tree);
  engine::stop_sweeping(*tree, key);
  tree->put_at(key, std::move(value));
  // The stages' budgets then make the run's, in place of a file's.
  const bool sets_stage_budget = key == "stages" || (key.starts_with("stages.") && key.ends_with(".env_steps"));
  const Value* budget = tree->find_at("train.env_steps");
  if (sets_stage_budget && budget != nullptr && !budget->origin.empty() && engine::budget_of_stages(*tree))
    tree->put_at("train.env_steps", {});
  tree_ = std::move(tree);
  return *this;
}

Config& Config::trust_plugin() {
  auto tree = std::make_shared<Value>(*tree_);
  mark_plugin(*tree, [](const Value&) { return false; });
  tree_ = std::move(tree);
  return *this;
}

Config& Config::set_real(const std::string& key, double value) { return set(key, engine::format_real(value)); }

std::string Config::resolved() const {
  const std::vector<engine::Variant> variants = engine::variants_of(*this);
  if (variants.empty()) return engine::emit_yaml(engine::read_settings(*this).resolved);
  for (const engine::Variant& variant : variants) engine::read_settings(variant.config, {}, variant.name);
  return engine::emit_yaml(*tree_);  // defaults may differ between the variants
}

EnvSpec Config::environment() const {
  if (const auto variants = engine::variants_of(*this); !variants.empty()) return variants.front().config.environment();
  EnvSpec spec;
  engine::Section::read(tree_->find("env"), "env",
                        [&](engine::Section& env) { spec = engine::read_environment(env)->spec; });
  return spec;
}

}  // namespace shoal
