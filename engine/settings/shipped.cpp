#include "engine/settings/shipped.h"

#include <fmt/format.h>
#include <shoal/error.h>

#include <algorithm>
#include <map>

#include "engine/base/library.h"
#include "engine/base/wording.h"

namespace shoal::engine {
namespace {

namespace fs = std::filesystem;

/// The configs are found relative to the library's own folder, so an installation can be moved.
std::map<std::string, fs::path> shipped_configs() {
  std::map<std::string, fs::path> by_name;
  const fs::path home = own_library_folder();
  if (home.empty()) return by_name;
  std::error_code missing;
  const fs::path folder =
      home / (fs::exists(home / "shoal-config.cmake", missing) ? "shipped-configs" : SHOAL_LIB_TO_CONFIGS);
  for (const fs::path& file : fs::recursive_directory_iterator(folder, missing)) {
    if (file.extension() == ".yaml") by_name[file.lexically_relative(folder).replace_extension()] = file;
  }
  return by_name;
}

}  // namespace

fs::path find_config(const fs::path& path) {
  std::error_code unreadable;
  const fs::file_status status = fs::symlink_status(path, unreadable);
  // A run's folder is often named after its config.
  if (path.is_absolute() || (fs::exists(status) && !fs::is_directory(status))) return path;
  std::string name = path.lexically_normal();
  if (name.starts_with("configs/") && name.ends_with(".yaml"))
    name = fs::path(name).lexically_relative("configs").replace_extension();
  const std::map<std::string, fs::path> shipped = shipped_configs();
  if (const auto found = shipped.find(name); found != shipped.end()) return found->second.lexically_normal();
  if (fs::exists(status) || path.has_extension() || shipped.empty()) return path;
  std::vector<std::string> names;
  names.reserve(shipped.size());
  for (const auto& config : shipped) names.push_back(config.first);
  throw ConfigError(
      fmt::format("{} is neither a file nor one of shoal's configs; {}", quote(path.string()), suggest(name, names)));
}

}  // namespace shoal::engine
