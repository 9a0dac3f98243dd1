// Tells shoal's files from another tool's of the same names, by what they hold.
#pragma once

#include <filesystem>
#include <string>

namespace shoal::engine {

struct FolderContents {
  bool has_run = false;      // shoal has at least begun a run here
  std::string foreign_file;  // the first file that a run would replace though shoal did not write it, or empty
};

FolderContents inspect_folder(const std::filesystem::path& folder);

/// Whether the file is absent or empty, or else a report or a replay of the kind that its extension names.
bool may_replace_output(const std::filesystem::path& file, const std::string& extension);

}  // namespace shoal::engine
