#include "engine/sim/environment.h"

#include <fmt/format.h>
#include <shoal/error.h>

#include <algorithm>

#include "engine/base/wording.h"
#include "engine/sim/declarations.h"
#include "engine/sim/plugin.h"
#include "engine/sim/registry.h"
#include "engine/sim/start_pool.h"

namespace shoal::engine {
namespace {

const detail::EnvEntry& read_entry(Section& section) {
  const std::string name = section.text(
      {"name", "One of `shoal envs`. The other `env` keys are its parameters, which `shoal envs NAME` lists."}, "");
  if (const std::filesystem::path file =
          section.path({"plugin", "The library of [your own environment](authoring.md#plug-ins)."});
      !file.empty()) {
    section.require(!section.find("plugin")->distrusted, "plugin",
                    "names code that came with this run's folder, or is missing or not yours; if you trust it, pass "
                    "--trust-plugin, or name your own build with env.plugin=PATH");
    const detail::EnvEntry* entry = nullptr;
    try {
      entry = &load_plugin(file);
    } catch (const ConfigError& error) {
      section.refuse("plugin", error.what());
    }
    section.require(name.empty() || name == entry->name, "name",
                    fmt::format("is {}, but the plug-in holds {}", name, entry->name));
    section.record("name", Value::quoted(entry->name));
    return *entry;
  }
  std::vector<std::string> names;
  const std::vector<const detail::EnvEntry*> known = known_environments();
  for (const detail::EnvEntry* entry : known) names.emplace_back(entry->name);
  // An environment that the program registered comes later, and hides a built-in one of the same name.
  if (const auto found = std::find(names.rbegin(), names.rend(), name); found != names.rend())
    return *known[names.rend() - found - 1];
  const std::string fault = name.empty() ? "is missing" : "cannot be " + quote(name);
  section.refuse("name", fault + "; " + suggest(name, names) + " (for your own, set env.plugin)");
}

}  // namespace

int Environment::state_index(const std::string& name) const {
  std::vector<std::string> names;
  for (const StateSpec& state : spec.state) {
    if (state.name == name) return static_cast<int>(names.size());
    names.push_back(state.name);
  }
  throw std::invalid_argument(
      fmt::format("{} has no state named {}; {}", spec.name, quote(name), suggest(name, names)));
}

std::shared_ptr<const Environment> read_environment(Section& section) {
  const detail::EnvEntry& entry = read_entry(section);
  auto env = std::make_shared<Environment>();
  env->spec.name = entry.name;
  env->spec.summary = entry.summary;
  env->kernels = entry.kernels;
  env->draw = entry.draw;
  env->is_built_in = std::ranges::count(built_in_environments(), &entry) > 0;
  Declarations declarations(section, *env);
  env->object = entry.construct(declarations);
  declarations.finish();
  read_start_pool(section, *env, declarations);
  return env;
}

}  // namespace shoal::engine

std::vector<shoal::EnvSpec> shoal::environments() {
  using namespace engine;
  std::vector<EnvSpec> specs;
  for (const detail::EnvEntry* entry : known_environments()) {
    Value keys;
    keys.put("name", Value::quoted(entry->name));
    Section::read(&keys, "env", [&](Section& env) { specs.push_back(read_environment(env)->spec); });
  }
  return specs;
}
