#pragma once

#include <fmt/format.h>
#include <shoal/error.h>

#include <algorithm>
#include <filesystem>

#include "engine/base/scalars.h"
#include "engine/base/wording.h"
#include "engine/train/ownership.h"

namespace shoal::engine {

/// Which of `extensions` a file to be written has. Refuses, before any work is done, one that could not be written.
inline std::string checked_extension(const std::filesystem::path& file, const std::vector<std::string>& extensions) {
  std::string extension = lower_case(file.extension().string());
  if (std::ranges::count(extensions, extension) == 0) {
    throw ConfigError(fmt::format("cannot tell what to write to {}; end its name with {}", quote(file.string()),
                                  list_words(extensions)));
  }
  std::error_code unreadable;
  if (std::filesystem::is_directory(file, unreadable)) {
    throw ConfigError(fmt::format("{} is a folder; name a file to write", file.string()));
  }
  if (file.has_parent_path() && !std::filesystem::is_directory(file.parent_path(), unreadable)) {
    throw ConfigError(fmt::format("cannot write {}: there is no folder {}; create it first", file.string(),
                                  file.parent_path().string()));
  }
  if (!may_replace_output(file, extension))
    throw ConfigError(
        fmt::format("{} exists, and shoal did not write it; move it, or choose another name", file.string()));
  return extension;
}

}  // namespace shoal::engine
