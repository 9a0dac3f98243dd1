// Files that fail with a message and are never left half written.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

namespace shoal::run {

/// Throws a ConfigError where the file is missing, unreadable or larger than `limit` bytes. Pipes work too.
std::string read_file(const std::filesystem::path& path, std::size_t limit);

class OutputFile;

/// What a file is called until it is whole.
inline constexpr const char* kPartialSuffix = ".partial";

/// Even after a crash or a power cut, the file holds either its old contents or all of the new.
void replace_file(const std::filesystem::path& path, const std::function<void(OutputFile&)>& write);
void replace_file(const std::filesystem::path& path, std::string_view contents);

/// It may be gone already.
void remove_file(const std::filesystem::path& path);

/// With its parents. Returns false where it exists.
bool create_folder(const std::filesystem::path& path);

/// Held until it is destroyed or the process ends, however that happens. A file system without locks grants it to all.
class FolderLock {
 public:
  /// Throws a ConfigError where another holds it.
  explicit FolderLock(const std::filesystem::path& folder);
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock();

 private:
  std::filesystem::path file_;  // NFS locks a folder only against the same machine
  int descriptor_ = -1;
};

/// A file of any size, read as it is needed.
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

/// Unbuffered, so a reader sees each write at once.
class OutputFile {
 public:
  enum Mode { kEmpty, kAppend };

  /// Creates the file if need be.
  explicit OutputFile(std::filesystem::path path, Mode mode = kEmpty);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void write(std::string_view bytes);
  void flush_to_disk();

 private:
  [[noreturn]] void fail() const;

  std::filesystem::path path_;
  int descriptor_;
};

}  // namespace shoal::run
