#pragma once

#include <fmt/format.h>
#include <shoal/error.h>

#include <algorithm>
#include <filesystem>

#include "config/scalars.h"
#include "config/wording.h"

namespace shoal::show {

/// Which of `extensions` a file to be written has. Refuses, before any work is done, one that could not be written.
inline std::string checked_extension(const std::filesystem::path& file, const std::vector<std::string>& extensions) {
  std::string extension = config::lower_case(file.extension().string());
  if (std::ranges::count(extensions, extension) == 0) {
    throw ConfigError(fmt::format("cannot tell what to write to {}; end its name with {}", config::quote(file.string()),
                                  config::list_words(extensions)));
  }
  std::error_code unreadable;
  if (std::filesystem::is_directory(file, unreadable)) {
    throw ConfigError(fmt::format("{} is a folder; name a file to write", file.string()));
  }
  if (file.has_parent_path() && !std::filesystem::is_directory(file.parent_path(), unreadable)) {
    throw ConfigError(fmt::format("cannot write {}: there is no folder {}; create it first", file.string(),
                                  file.parent_path().string()));
  }
  return extension;
}

}  // namespace shoal::show
