// Tells shoal's files from another tool's of the same names, by what they hold.
#pragma once

#include <filesystem>
#include <string>

namespace shoal::run {

struct FolderContents {
  bool has_run = false;      // that shoal has at least begun
  std::string foreign_file;  // the first that a run would replace though shoal did not write it, or empty
};

FolderContents inspect_folder(const std::filesystem::path& folder);

}  // namespace shoal::run
