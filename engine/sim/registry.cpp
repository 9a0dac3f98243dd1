#include "engine/sim/registry.h"

#include <fmt/format.h>

#include <mutex>

#include "engine/base/library.h"
#include "engine/base/wording.h"

namespace shoal::engine {
namespace {

namespace fs = std::filesystem;

struct Registry {
  std::mutex mutex;
  std::vector<const detail::EnvEntry*> entries = built_in_environments();
};

Registry& registry() {
  static Registry instance;
  return instance;
}

const detail::EnvEntry& load_plugin(const Section& section, const fs::path& file) {
  const auto require = [&](bool holds, const std::string& fault) { section.require(holds, "plugin", fault); };
  const std::string names = "names " + file.string() + ", which is ";
  std::error_code unreadable;
  require(!section.find("plugin")->distrusted,
          "names code that came with this run's folder, or is missing or not yours; if you trust it, pass "
          "--trust-plugin, or name your own build with env.plugin=PATH");
  require(fs::is_regular_file(file, unreadable), names + "no file; in its project, run: shoal build");
  require(!is_cut_short(file), names + "cut short; copy or build it again");
  const Library library(file);
  require(library.problem().empty(), fmt::format("cannot be loaded: {}; build it on this machine", library.problem()));
  const auto interface = library.find<const char*()>("shoal_plugin_interface");
  const char* advice = "end its source with SHOAL_ENVIRONMENT(Name), and build it with shoal_add_environment()";
  require(interface != nullptr, names + "not a shoal plug-in; " + advice);
  const auto entry = library.find<const detail::EnvEntry*()>("shoal_plugin_entry");
  require(entry != nullptr && interface() == std::string_view(SHOAL_PLUGIN_INTERFACE),
          fmt::format("was built for shoal {}, and this is {}; build {} again, against this one", interface(),
                      SHOAL_PLUGIN_INTERFACE, file.string()));
  return *entry();
}

}  // namespace

std::vector<const detail::EnvEntry*> known_environments() {
  const std::scoped_lock lock(registry().mutex);
  return registry().entries;
}

const detail::EnvEntry& read_entry(Section& section) {
  const std::string name = section.text(
      {"name", "One of `shoal envs`. The other `env` keys are its parameters, which `shoal envs NAME` lists."}, "");
  const fs::path file = section.path({"plugin", "The library of [your own environment](authoring.md#plug-ins)."});
  if (!file.empty()) {
    const detail::EnvEntry& entry = load_plugin(section, file);
    section.require(name.empty() || name == entry.name, "name",
                    fmt::format("is {}, but the plug-in holds {}", name, entry.name));
    section.record("name", Value::quoted(entry.name));
    return entry;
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

bool is_own_plugin(const fs::path& written, const fs::path& run_folder) {
  std::error_code missing;
  if (fs::canonical(written, missing) != written || missing) return false;
  for (fs::path above = written; above.has_relative_path(); above = above.parent_path()) {
    if (fs::equivalent(above.parent_path(), run_folder, missing)) return false;
  }
  return has_trusted_owner(written);
}

}  // namespace shoal::engine

bool shoal::detail::register_environment(const EnvEntry* entry) {
  const std::scoped_lock lock(engine::registry().mutex);
  engine::registry().entries.push_back(entry);
  return true;
}
