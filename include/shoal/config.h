#pragma once

#include <shoal/error.h>
#include <shoal/spec.h>

#include <filesystem>
#include <memory>
#include <string>
#include <type_traits>
#include <vector>

namespace shoal {

namespace engine {
struct Value;
}

/// The keys of docs/config.md. They are checked when the config is used, before anything is allocated. A copy is cheap
/// and independent, and any number of threads may read one.
class Config {
 public:
  Config();
  Config(const Config&) = default;  // there is no move, which would leave the source unusable
  Config& operator=(const Config&) = default;

  /// `path` is a file, or the name of a shipped config such as "mpe_spread". WarpDrive's run configs are translated.
  static Config load(const std::filesystem::path& path);
  static Config parse(const std::string& yaml);
  /// A run's config, with no tie to the machine that it ran on. Unless you set `mode` or `load`, each policy is frozen
  /// at the run's latest weights, or else scripted or random as it was. `run` is its folder, or a checkpoint or other
  /// weights in it. Of a run with stages, this is the stage that the weights come from.
  static Config from_run(const std::filesystem::path& run);

  /// Sets a key, by its dotted path, to a value in YAML: `set("policies.agent.hidden", "[64, 64]")`.
  Config& set(const std::string& key, const std::string& yaml);

  template <class T, std::enable_if_t<std::is_arithmetic_v<T>, int> = 0>
  Config& set(const std::string& key, T value) {
    if constexpr (std::is_same_v<T, bool>) return set(key, value ? "true" : "false");
    if constexpr (std::is_floating_point_v<T>) return set_real(key, value);
    return set(key, std::to_string(value));
  }

  /// A path is always stored as text, and never parsed as YAML.
  template <class T, std::enable_if_t<std::is_same_v<T, std::filesystem::path>, int> = 0>
  Config& set(const std::string& key, const T& path) {
    return set_text(key, path);
  }

  /// Allows the plug-in that a run's folder names to be loaded, which runs its code. Without this call it is loaded
  /// only if it lies outside that folder, belongs to you or to root, and is named by its real path.
  Config& trust_plugin();

  /// Checks every key, and returns them all as YAML, the defaults included unless it sweeps over keys.
  std::string resolved() const;
  /// The environment, as the `env` keys shape it.
  EnvSpec environment() const;
  /// For people to read: the keys of a translated config that have no effect here, or a different effect.
  const std::vector<std::string>& notes() const { return notes_; }

 private:
  friend const engine::Value& tree_of(const Config& config);
  friend Config with_value(Config config, const std::string& key, const engine::Value& value);
  friend const std::filesystem::path& run_of(const Config& config) { return config.run_; }

  explicit Config(engine::Value tree);
  Config& set_real(const std::string& key, double value);
  Config& set_text(const std::string& key, const std::string& text);
  Config& put(const std::string& key, engine::Value value);

  std::shared_ptr<const engine::Value> tree_;
  std::filesystem::path run_;  // set by `from_run`
  std::vector<std::string> notes_;
};

}  // namespace shoal
