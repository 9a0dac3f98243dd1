// Reading files, with errors that name them. folder.h writes them.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "engine/base/folder.h"

namespace shoal::engine {

/// Throws a ConfigError where the file is missing, unreadable or larger than `limit` bytes. Pipes work too.
std::string read_file(const std::filesystem::path& path, std::size_t limit);

/// Also creates its parents. Returns false if the folder already exists.
bool create_folder(const std::filesystem::path& path);

/// A file of any size, mapped into memory.
class MappedFile {
 public:
  explicit MappedFile(const std::filesystem::path& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::string_view bytes() const { return {static_cast<const char*>(start_), size_}; }

 private:
  void* start_ = nullptr;
  std::size_t size_ = 0;
};

/// A text file's bytes as UTF-8, with no byte-order mark and with \n for each end of line. It may have been UTF-16 or
/// UTF-32. Throws a ConfigError that says what is wrong, but not in which file.
std::string decode_text(std::string_view bytes);

}  // namespace shoal::engine
