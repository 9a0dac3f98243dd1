#include "engine/sim/plugin.h"

#include <fmt/format.h>
#include <shoal/error.h>

#include "engine/base/library.h"

namespace shoal::engine {

namespace fs = std::filesystem;

const detail::EnvEntry& load_plugin(const fs::path& file) {
  std::error_code unreadable;
  if (!fs::is_regular_file(file, unreadable)) {
    throw ConfigError(fmt::format(
        "names {}, which is no file; in its project, run: cmake -B build && cmake --build build", file.string()));
  }
  if (is_cut_short(file))
    throw ConfigError(fmt::format("names {}, which is cut short; copy or build it again", file.string()));
  const Library library(file);
  if (!library.problem().empty())
    throw ConfigError(fmt::format("cannot be loaded: {}; build it on this machine", library.problem()));
  const auto interface = library.find<const char*()>("shoal_plugin_interface");
  if (interface == nullptr) {
    throw ConfigError(
        fmt::format("names {}, which is not a shoal plug-in; end its source with SHOAL_ENVIRONMENT(Name), and "
                    "build it with shoal_add_environment()",
                    file.string()));
  }
  const auto entry = library.find<const detail::EnvEntry*()>("shoal_plugin_entry");
  if (entry == nullptr || interface() != std::string_view(SHOAL_PLUGIN_INTERFACE)) {
    throw ConfigError(fmt::format("was built for shoal {}, and this is {}; build {} again, against this one",
                                  interface(), SHOAL_PLUGIN_INTERFACE, file.string()));
  }
  return *entry();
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
