#include <fmt/format.h>
#include <shoal/config.h>

#include "config/network_settings.h"
#include "config/scalars.h"
#include "config/settings.h"
#include "config/shipped.h"
#include "config/warpdrive.h"
#include "config/wording.h"
#include "config/yaml.h"
#include "run/files.h"
#include "run/run_folder.h"
#include "sim/plugin.h"

namespace shoal {

using config::Value;

namespace {

void mark_plugin(Value& tree, const std::function<bool(const Value&)>& distrust) {
  const Value* env = tree.find("env");
  if (env == nullptr || env->find("plugin") == nullptr) return;
  Value plugin = *env->find("plugin");
  plugin.distrusted = distrust(plugin);
  tree.put_at("env.plugin", std::move(plugin));
}

void screen_plugin(Value& tree, const std::filesystem::path& run_folder) {
  mark_plugin(tree, [&](const Value& plugin) { return !sim::is_own_plugin(plugin.text, run_folder); });
}

/// A shell strips quotes, so text that starts or ends with YAML's own signs would otherwise lose a part in silence.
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

/// A key that is set later must not be outranked by one that was there before.
void yield_to(const std::string& key, Value& tree) {
  if (key == "seed" && tree.find("seeds") != nullptr) tree.put("seeds", {});
  const Value* train = tree.find("train");
  const Value* iterations = train != nullptr ? train->find("iterations") : nullptr;
  // Set side by side, the two make sense: one is the schedules' length, and the other where to stop.
  if (key == "train.env_steps" && iterations != nullptr && !iterations->origin.empty())
    tree.put_at("train.iterations", {});
}

}  // namespace

Config::Config() : Config(Value::map()) {}

Config::Config(Value tree) {
  if (tree.kind != Value::Kind::kMap && tree.kind != Value::Kind::kNull) {
    config::refuse_at(tree.origin, "a config must hold lines of the form `key: value`, not " + tree.describe());
  }
  if (config::is_warpdrive(tree)) tree = config::translate_warpdrive(tree, notes_);
  tree_ = std::make_shared<Value>(std::move(tree));
}

const Value& tree_of(const Config& config) { return *config.tree_; }

Config Config::load(const std::filesystem::path& path) {
  const std::filesystem::path file = config::find_config(path);
  Value tree = config::parse_yaml(run::read_file(file, config::kMaxYamlBytes), file.string());
  const std::filesystem::path folder = std::filesystem::absolute(file).parent_path();
  if (run::RunFolder::holds_results(folder)) screen_plugin(tree, folder);
  return Config(std::move(tree));
}

Config Config::parse(const std::string& yaml) { return Config(config::parse_yaml(yaml, "config")); }

Config Config::from_run(const std::filesystem::path& folder) {
  if (!run::RunFolder::holds_run(folder)) {
    if (const auto runs = run::RunFolder::runs_of_sweep(folder); !runs.empty())
      throw ConfigError(
          fmt::format("{} holds a sweep; name one of its runs, such as {}", folder.string(), runs[0].string()));
    throw ConfigError(fmt::format("{} holds no run; name a folder that `shoal train` wrote", folder.string()));
  }
  if (!std::filesystem::exists(folder / run::RunFolder::kWeights))
    throw ConfigError(fmt::format("{} holds no weights yet; they come with its first checkpoint", folder.string()));
  Value tree = tree_of(load(folder / run::RunFolder::kConfig));
  screen_plugin(tree, folder);
  for (const std::string& key : config::kLocalKeys) tree.put(key, {});
  tree.put("shards", {});
  const Value* policies = tree.find("policies");
  for (const Value& policy : policies != nullptr ? std::vector(policies->items) : std::vector<Value>{}) {
    const auto forget = [&](const char* key) { tree.put_at("policies." + policy.key + "." + key, {}); };
    std::ranges::for_each(std::array{"mode", "load", "load_policy"}, forget);
    std::ranges::for_each(config::kNetworkKeys, forget);  // the weights may yet be swapped for another run's
  }
  Config config(std::move(tree));
  config.run_ = folder;
  return config;
}

Config& Config::set(const std::string& key, const std::string& yaml) {
  Value value;
  try {
    value = config::parse_yaml(yaml, "");
    expect_read_as_typed(yaml, value);
  } catch (const ConfigError& error) {
    throw ConfigError(fmt::format("cannot set {} to {}: {}", key, config::quote(yaml), error.what()));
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
                    config::quote(key)));
  }
  auto tree = std::make_shared<Value>(*tree_);
  if (value.kind != Value::Kind::kNull) yield_to(key, *tree);
  tree->put_at(key, std::move(value));
  tree_ = std::move(tree);
  return *this;
}

Config& Config::trust_plugin() {
  auto tree = std::make_shared<Value>(*tree_);
  mark_plugin(*tree, [](const Value&) { return false; });
  tree_ = std::move(tree);
  return *this;
}

Config& Config::set_real(const std::string& key, double value) { return set(key, config::format_real(value)); }

std::string Config::resolved() const { return config::emit_yaml(config::read_settings(*this).resolved); }

EnvSpec Config::environment() const {
  EnvSpec spec;
  config::Section::read(tree_->find("env"), "env",
                        [&](config::Section& env) { spec = sim::read_environment(env)->spec; });
  return spec;
}

}  // namespace shoal
