// Tells shoal's files from another tool's of the same names, by what they hold.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace shoal::engine {

struct FolderContents {
  bool has_run = false;      // shoal has at least begun a run here
  std::string foreign_file;  // the first file that a run would replace though shoal did not write it, or empty
};

FolderContents inspect_folder(const std::filesystem::path& folder);

/// Which of `extensions` a file to be written has. Refuses, before any work is done, one that could not be written.
std::string checked_extension(const std::filesystem::path& file, const std::vector<std::string>& extensions);

}  // namespace shoal::engine
