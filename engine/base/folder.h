#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

namespace shoal::engine {

class OutputFile;

/// What a file is called until it is whole.
inline constexpr const char* kPartialSuffix = ".partial";

/// An open folder. Every change goes through its descriptor, and so reaches this folder even after it has been moved,
/// another has taken its name, or the working directory has changed. Copies share the descriptor.
class Folder {
 public:
  /// The folder must exist. An empty path is the working directory.
  explicit Folder(const std::filesystem::path& path);

  /// The path that the folder was opened by, or its new path if it has been moved. Throws once it has been deleted.
  std::filesystem::path path() const;

  /// Creates the subfolder if need be.
  Folder child(const std::string& name) const;
  /// A reader finds either the file's old contents or all of the new. It does not wait for the disk.
  void publish(const std::string& name, const std::function<void(OutputFile&)>& write) const;
  /// Even after a crash or a power cut, the file holds either its old contents or all of the new.
  void replace(const std::string& name, const std::function<void(OutputFile&)>& write) const;
  void replace(const std::string& name, std::string_view contents) const;
  /// Both do nothing if the file is already gone.
  void remove(const std::string& name) const;
  void move(const std::string& name, const Folder& to) const;
  /// For cleaning up, so neither reports a failure. The second removes this folder, unless it has been moved.
  void try_remove(const std::string& name) const;
  void remove_if_empty() const;

 private:
  friend class OutputFile;
  friend class FolderLock;

  Folder(std::filesystem::path path, int descriptor);

  int descriptor() const { return *descriptor_; }
  bool is_at(const std::filesystem::path& path) const;
  /// Whether `name` is the file that the descriptor `file` has open.
  bool holds(const std::string& name, int file) const;
  /// Throws the error in `errno`, as "cannot `action` `path`".
  [[noreturn]] void fail(const char* action, const std::string& name) const;

  std::filesystem::path opened_as_;
  std::shared_ptr<const int> descriptor_;
};

/// Unbuffered, so a reader sees each write at once.
class OutputFile {
 public:
  enum Mode { kEmpty, kAppend };

  /// Creates the file if need be.
  OutputFile(Folder folder, std::string name, Mode mode = kEmpty);
  explicit OutputFile(const std::filesystem::path& path) : OutputFile(Folder(path.parent_path()), path.filename()) {}
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void write(std::string_view bytes);
  void truncate(std::size_t size);
  void flush_to_disk();
  /// False once somebody has deleted, renamed or replaced the file.
  bool is_in_place() const { return folder_.holds(name_, descriptor_); }

 private:
  Folder folder_;
  std::string name_;
  int descriptor_;
};

/// Held until it is destroyed or the process ends in any way. On a file system without locks, it always succeeds.
class FolderLock {
 public:
  /// Throws a ConfigError if another run holds the lock.
  explicit FolderLock(Folder folder);
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock();

  /// Throws where the lock's file has been deleted, since another run may then have taken the folder.
  void expect_held() const;

 private:
  Folder folder_;
  int descriptor_ = -1;
  bool created_file_ = false;
};

inline void replace_file(const std::filesystem::path& path, std::string_view contents) {
  Folder(path.parent_path()).replace(path.filename(), contents);
}

}  // namespace shoal::engine
