#include "run/files.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <shoal/error.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

namespace shoal::run {
namespace {

/// Makes a rename outlast a power cut, before anything older is removed. Not every file system can.
void flush_folder(const std::filesystem::path& folder) {
  const int descriptor = ::open(folder.empty() ? "." : folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) return;
  ::fsync(descriptor);
  ::close(descriptor);
}

bool is_named(int descriptor, const std::filesystem::path& path) {
  struct stat held {};
  struct stat named {};
  return ::fstat(descriptor, &held) == 0 && ::stat(path.c_str(), &named) == 0 && held.st_ino == named.st_ino;
}

}  // namespace

std::string read_file(const std::filesystem::path& path, std::size_t limit) {
  const auto refuse = [&](const std::string& reason) {
    throw ConfigError(fmt::format("cannot read {}: {}", path.string(), reason));
  };
  const auto close = [](std::FILE* file) { static_cast<void>(std::fclose(file)); };  // nothing was written
  const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path.c_str(), "rbe"));
  if (!file) refuse(std::generic_category().message(errno));

  const std::string too_large = fmt::format("it is larger than the limit of {} MB", limit >> 20);
  std::error_code has_no_size;
  if (std::filesystem::file_size(path, has_no_size) > limit && !has_no_size) refuse(too_large);
  std::string contents;
  std::array<char, 1 << 16> block{};
  while (const std::size_t count = std::fread(block.data(), 1, block.size(), file.get())) {
    contents.append(block.data(), count);
    if (contents.size() > limit) refuse(too_large);
  }
  if (std::ferror(file.get()) != 0) refuse(std::generic_category().message(errno));
  return contents;
}

void replace_file(const std::filesystem::path& path, const std::function<void(OutputFile&)>& write) {
  const std::filesystem::path partial = path.string() + kPartialSuffix;
  try {
    OutputFile file(partial);
    write(file);
    file.flush_to_disk();
    std::filesystem::rename(partial, path);
  } catch (...) {
    std::error_code ignored;
    std::filesystem::remove(partial, ignored);
    throw;
  }
  flush_folder(path.parent_path());
}

void replace_file(const std::filesystem::path& path, std::string_view contents) {
  replace_file(path, [&](OutputFile& file) { file.write(contents); });
}

void remove_file(const std::filesystem::path& path) {
  if (::unlink(path.c_str()) != 0 && errno != ENOENT && errno != ESTALE)
    throw std::system_error(errno, std::generic_category(), "cannot remove " + path.string());
}

bool create_folder(const std::filesystem::path& path) {
  std::error_code error;
  const bool created = std::filesystem::create_directories(path, error);
  if (error) throw std::system_error(error, "cannot create " + path.string());
  return created;
}

FolderLock::FolderLock(const std::filesystem::path& folder) : file_(folder / ".lock") {
  for (;;) {
    descriptor_ = ::open(file_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (descriptor_ < 0) throw std::system_error(errno, std::generic_category(), "cannot write in " + folder.string());
    const bool locked = ::flock(descriptor_, LOCK_EX | LOCK_NB) == 0;
    if (!locked && errno != EWOULDBLOCK) return;
    if (locked && is_named(descriptor_, file_)) return;  // and not one that its last holder has just removed
    ::close(descriptor_);
    if (!locked)
      throw ConfigError(fmt::format("another run is using {}; choose another folder with --out", folder.string()));
  }
}

FolderLock::~FolderLock() {
  ::unlink(file_.c_str());
  ::close(descriptor_);
}

MappedFile::MappedFile(const std::filesystem::path& path) {
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);  // a pipe would wait for a writer
  struct stat status {};
  const bool opened = descriptor >= 0 && ::fstat(descriptor, &status) == 0;
  size_ = status.st_size;
  if (size_ > 0) start_ = ::mmap(nullptr, size_, PROT_READ, MAP_SHARED, descriptor, 0);
  const int error = errno;
  if (descriptor >= 0) ::close(descriptor);
  if (!opened || start_ == MAP_FAILED)
    throw std::system_error(error, std::generic_category(), "cannot read " + path.string());
}

MappedFile::~MappedFile() {
  if (size_ > 0) ::munmap(start_, size_);
}

OutputFile::OutputFile(std::filesystem::path path, Mode mode)
    : path_(std::move(path)),
      descriptor_(
          ::open(path_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | (mode == kAppend ? O_APPEND : O_TRUNC), 0666)) {
  if (descriptor_ < 0) fail();
}

OutputFile::~OutputFile() { ::close(descriptor_); }

void OutputFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) fail();
    if (written > 0) bytes.remove_prefix(written);
  }
}

void OutputFile::flush_to_disk() {
  if (::fsync(descriptor_) != 0 && errno != EINVAL) fail();  // EINVAL: a file system that has no such call
}

void OutputFile::fail() const {
  throw std::system_error(errno, std::generic_category(), "cannot write " + path_.string());
}

}  // namespace shoal::run
