#include "engine/base/folder.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <shoal/error.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "engine/base/files.h"

namespace shoal::engine {
namespace {

namespace fs = std::filesystem;

constexpr int kFolderFlags = O_PATH | O_DIRECTORY | O_CLOEXEC;
constexpr const char* kLockFile = ".lock";  // a file, since NFS locks a folder only against the same machine

/// Whether `path`, relative to the folder descriptor `base`, is the file that `descriptor` has open.
bool leads_to(int base, const fs::path& path, int descriptor) {
  struct stat held {};
  struct stat named {};
  return ::fstat(descriptor, &held) == 0 && ::fstatat(base, (path.empty() ? "." : path).c_str(), &named, 0) == 0 &&
         held.st_ino == named.st_ino && held.st_dev == named.st_dev;
}

bool is_gone(int error) { return error == ENOENT || error == ESTALE; }

}  // namespace

Folder::Folder(const fs::path& path) : Folder(path, ::open(path.empty() ? "." : path.c_str(), kFolderFlags)) {}

Folder::Folder(fs::path path, int descriptor) : opened_as_(std::move(path)) {
  if (descriptor < 0) throw std::system_error(errno, std::generic_category(), "cannot open " + opened_as_.string());
  descriptor_ = std::shared_ptr<const int>(new int(descriptor), [](const int* own) {
    ::close(*own);
    delete own;
  });
}

fs::path Folder::path() const {
  if (is_at(opened_as_)) return opened_as_;
  std::error_code unreadable;
  fs::path moved = fs::read_symlink(fmt::format("/proc/self/fd/{}", descriptor()), unreadable);
  if (!unreadable && is_at(moved)) return moved;
  throw std::runtime_error(
      fmt::format("the folder {} was deleted while it was in use, so nothing more can be saved", opened_as_.string()));
}

bool Folder::is_at(const fs::path& path) const { return leads_to(AT_FDCWD, path, descriptor()); }

Folder Folder::child(const std::string& name) const {
  if (::mkdirat(descriptor(), name.c_str(), 0777) != 0 && errno != EEXIST) fail("create", name);
  const fs::path place = path() / name;
  return {place, ::openat(descriptor(), name.c_str(), kFolderFlags)};
}

void Folder::publish(const std::string& name, const std::function<void(OutputFile&)>& write) const {
  const std::string partial = name + kPartialSuffix;
  try {
    write(*std::make_unique<OutputFile>(*this, partial));  // closed first, since only then must NFS show its contents
    if (::renameat(descriptor(), partial.c_str(), descriptor(), name.c_str()) != 0) fail("replace", name);
  } catch (...) {
    try_remove(partial);
    throw;
  }
}

void Folder::replace(const std::string& name, const std::function<void(OutputFile&)>& write) const {
  publish(name, [&](OutputFile& file) {
    write(file);
    file.flush_to_disk();
  });
  // The rename must outlast a power cut before anything older is removed. Not every file system can promise that.
  if (const int readable = ::openat(descriptor(), ".", O_RDONLY | O_CLOEXEC); readable >= 0) {
    ::fsync(readable);
    ::close(readable);
  }
}

void Folder::replace(const std::string& name, std::string_view contents) const {
  replace(name, [&](OutputFile& file) { file.write(contents); });
}

void Folder::remove(const std::string& name) const {
  if (::unlinkat(descriptor(), name.c_str(), 0) != 0 && !is_gone(errno)) fail("remove", name);
}

void Folder::move(const std::string& name, const Folder& to) const {
  if (::renameat(descriptor(), name.c_str(), to.descriptor(), name.c_str()) == 0 || is_gone(errno)) return;
  if (errno != EXDEV) fail("move", name);
  to.replace(name, MappedFile(path() / name).bytes());  // the folders are on different file systems
  remove(name);
}

void Folder::try_remove(const std::string& name) const { ::unlinkat(descriptor(), name.c_str(), 0); }

void Folder::remove_if_empty() const {
  if (is_at(opened_as_)) ::rmdir(opened_as_.c_str());
}

bool Folder::holds(const std::string& name, int file) const { return leads_to(descriptor(), name, file); }

void Folder::fail(const char* action, const std::string& name) const {
  const int error = errno;
  throw std::system_error(error, std::generic_category(),
                          fmt::format("cannot {} {}", action, (path() / name).string()));
}

OutputFile::OutputFile(Folder folder, std::string name, Mode mode)
    : folder_(std::move(folder)),
      name_(std::move(name)),
      descriptor_(::openat(folder_.descriptor(), name_.c_str(),
                           O_WRONLY | O_CREAT | O_CLOEXEC | (mode == kAppend ? O_APPEND : O_TRUNC), 0666)) {
  if (descriptor_ < 0) folder_.fail("write", name_);
}

OutputFile::~OutputFile() { ::close(descriptor_); }

void OutputFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) folder_.fail("write", name_);
    if (written > 0) bytes.remove_prefix(written);
  }
}

void OutputFile::truncate(std::size_t size) {
  if (::ftruncate(descriptor_, static_cast<off_t>(size)) != 0) folder_.fail("shorten", name_);
}

void OutputFile::flush_to_disk() {
  if (::fsync(descriptor_) != 0 && errno != EINVAL) folder_.fail("write", name_);  // EINVAL: no fsync here
}

FolderLock::FolderLock(Folder folder) : folder_(std::move(folder)) {
  for (;;) {
    created_file_ = ::faccessat(folder_.descriptor(), kLockFile, F_OK, 0) != 0;
    descriptor_ = ::openat(folder_.descriptor(), kLockFile, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (descriptor_ < 0) folder_.fail("write in", "");
    const bool locked = ::flock(descriptor_, LOCK_EX | LOCK_NB) == 0;
    if (!locked && errno != EWOULDBLOCK) return;
    if (locked && folder_.holds(kLockFile, descriptor_)) return;  // the last holder may just have removed it
    ::close(descriptor_);
    if (!locked) {
      throw ConfigError(
          fmt::format("another run is using {}; choose another folder with --out", folder_.path().string()));
    }
  }
}

FolderLock::~FolderLock() {
  if (created_file_ && folder_.holds(kLockFile, descriptor_)) folder_.try_remove(kLockFile);
  ::close(descriptor_);
}

void FolderLock::expect_held() const {
  if (folder_.holds(kLockFile, descriptor_)) return;
  throw std::runtime_error(
      fmt::format("{} was deleted while the run went on, so another run may own the folder; nothing more was saved",
                  (folder_.path() / kLockFile).string()));
}

}  // namespace shoal::engine
