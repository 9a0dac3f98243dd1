#include <fmt/format.h>
#include <shoal/config.h>

#include "config/scalars.h"
#include "config/settings.h"
#include "config/wording.h"
#include "config/yaml.h"
#include "run/files.h"
#include "run/run_folder.h"

namespace shoal {

using config::Value;

Config::Config() : Config(Value::map()) {}

Config::Config(Value tree) {
  if (tree.kind != Value::Kind::kMap && tree.kind != Value::Kind::kNull) {
    config::refuse_at(tree.origin, "a config must hold lines of the form `key: value`, not " + tree.describe());
  }
  tree_ = std::make_shared<Value>(std::move(tree));
}

const Value& tree_of(const Config& config) { return *config.tree_; }

Config Config::load(const std::filesystem::path& file) {
  return Config(config::parse_yaml(run::read_file(file, config::kMaxYamlBytes), file.string()));
}

Config Config::parse(const std::string& yaml) { return Config(config::parse_yaml(yaml, "config")); }

Config Config::from_run(const std::filesystem::path& folder) {
  if (!run::RunFolder::holds_run(folder)) {
    throw ConfigError(fmt::format("{} holds no run; name a folder that `shoal train` wrote", folder.string()));
  }
  Value tree = tree_of(load(folder / run::RunFolder::kConfig));
  for (const std::string& key : config::kLocalKeys) tree.put(key, {});
  const Value* policies = tree.find("policies");
  for (const Value& policy : policies != nullptr ? std::vector(policies->items) : std::vector<Value>{}) {
    // The weights say what shape they have, and may yet be swapped for another run's.
    for (const char* key : {"mode", "load", "load_policy", "hidden", "activation", "normalize_observations"}) {
      tree.put_at("policies." + policy.key + "." + key, {});
    }
  }
  Config config(std::move(tree));
  config.run_ = folder;
  return config;
}

Config& Config::set(const std::string& key, const std::string& yaml) {
  Value value;
  try {
    value = config::parse_yaml(yaml, "");
  } catch (const ConfigError& error) {
    throw ConfigError(fmt::format("cannot set {} to {}: {}", key, config::quote(yaml), error.what()));
  }
  auto tree = std::make_shared<Value>(*tree_);
  tree->put_at(key, std::move(value));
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
