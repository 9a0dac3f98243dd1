#include "engine/base/library.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>
#include <fstream>

namespace shoal::engine {

namespace fs = std::filesystem;

Library::Library(const std::string& name)
    : handle_(dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL)), problem_(handle_ == nullptr ? dlerror() : "") {}

void* Library::address_of(const char* name) const { return handle_ != nullptr ? dlsym(handle_, name) : nullptr; }

bool is_cut_short(const fs::path& library) {
  std::ifstream stream(library, std::ios::binary);
  const auto read = [&](auto& record) { return !stream.read(reinterpret_cast<char*>(&record), sizeof record).fail(); };
  ElfW(Ehdr) header{};
  if (!read(header) || std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_phentsize != sizeof(ElfW(Phdr)))
    return false;
  const std::uintmax_t size = fs::file_size(library);
  const auto lacks = [&](std::uintmax_t start, std::uintmax_t bytes) { return start > size || bytes > size - start; };
  stream.seekg(static_cast<std::streamoff>(header.e_phoff));
  for (int index = 0; index < header.e_phnum; ++index) {
    ElfW(Phdr) segment{};
    if (!read(segment) || lacks(segment.p_offset, segment.p_filesz)) return true;
  }
  return lacks(header.e_shoff, std::uintmax_t{header.e_shnum} * header.e_shentsize);
}

bool has_trusted_owner(const fs::path& file) {
  struct stat status {};
  return stat(file.c_str(), &status) == 0 && (status.st_uid == geteuid() || status.st_uid == 0);
}

fs::path own_library_folder() {
  Dl_info library{};
  if (dladdr(reinterpret_cast<const void*>(&own_library_folder), &library) == 0) return {};
  std::error_code missing;
  return fs::canonical(library.dli_fname, missing).parent_path();
}

}  // namespace shoal::engine
