#include "engine/base/library.h"

#include <link.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>
#include <fstream>

namespace shoal::engine {

namespace fs = std::filesystem;

namespace {

fs::path shipped(const char* in_build_tree, const fs::path& when_installed) {
  const fs::path home = kernels::own_library_folder();
  std::error_code missing;
  return (home / (fs::exists(home / "shoal-config.cmake", missing) ? in_build_tree : when_installed))
      .lexically_normal();
}

}  // namespace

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

fs::path shipped_configs_folder() { return shipped("shipped-configs", SHOAL_LIB_TO_DATA "/configs"); }
fs::path shipped_headers_folder() { return shipped("shipped-headers", SHOAL_LIB_TO_HEADERS); }
fs::path shipped_fonts_folder() { return shipped("shipped-fonts", SHOAL_LIB_TO_DATA "/fonts"); }

}  // namespace shoal::engine
