// Tells shoal's files from another tool's of the same names, by what they hold.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "engine/settings/settings.h"

namespace shoal::engine {

struct FolderContents {
  bool has_run = false;      // shoal has at least begun a run here
  std::string foreign_file;  // the first file that a run would replace though shoal did not write it, or empty
};

FolderContents inspect_folder(const std::filesystem::path& folder);

/// Which of `extensions` a file to be written has. Refuses, before any work is done, one that could not be written.
std::string checked_extension(const std::filesystem::path& file, const std::vector<std::string>& extensions);

// A run needs these files only if its config asks for them, so a user's own files of the same names are no obstacle.
bool is_evaluation_log(const std::filesystem::path& file);
bool is_weights_file(const std::filesystem::path& file);
/// Throws a ConfigError if the folder has such a file that shoal did not write, and the run would write it.
void expect_free_names(const std::filesystem::path& folder, const Settings& settings);

}  // namespace shoal::engine
