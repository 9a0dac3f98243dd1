#include "sim/plugin.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <shoal/error.h>
#include <sys/stat.h>
#include <unistd.h>

namespace shoal::sim {

namespace fs = std::filesystem;

const detail::EnvEntry& load_plugin(const fs::path& file) {
  std::error_code unreadable;
  if (!fs::is_regular_file(file, unreadable)) {
    throw ConfigError(fmt::format(
        "names {}, which is no file; in its project, run: cmake -B build && cmake --build build", file.string()));
  }
  void* library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) throw ConfigError(fmt::format("cannot be loaded: {}; build it on this machine", dlerror()));
  const auto interface = reinterpret_cast<const char* (*)()>(dlsym(library, "shoal_plugin_interface"));
  if (interface == nullptr) {
    throw ConfigError(
        fmt::format("names {}, which is not a shoal plug-in; end its source with SHOAL_ENVIRONMENT(Name), and "
                    "build it with shoal_add_environment()",
                    file.string()));
  }
  const auto entry = reinterpret_cast<const detail::EnvEntry* (*)()>(dlsym(library, "shoal_plugin_entry"));
  if (entry == nullptr || interface() != std::string_view(SHOAL_PLUGIN_INTERFACE)) {
    throw ConfigError(fmt::format("was built for shoal {}, and this is {}; build {} again, against this one",
                                  interface(), SHOAL_PLUGIN_INTERFACE, file.string()));
  }
  return *entry();
}

bool is_own_plugin(const fs::path& written, const fs::path& run_folder) {
  std::error_code missing;
  struct stat file {};
  if (fs::canonical(written, missing) != written || missing || stat(written.c_str(), &file) != 0) return false;
  for (fs::path above = written; above.has_relative_path(); above = above.parent_path()) {
    if (fs::equivalent(above.parent_path(), run_folder, missing)) return false;
  }
  return file.st_uid == geteuid() || file.st_uid == 0;
}

}  // namespace shoal::sim
