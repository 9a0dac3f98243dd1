#include "sim/plugin.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <link.h>
#include <shoal/error.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>
#include <fstream>

namespace shoal::sim {

namespace fs = std::filesystem;

namespace {

/// The loader maps what the headers promise, and the process dies on touching a page that the file lacks. What is no
/// library for this machine is left for the loader to refuse.
bool is_cut_short(const fs::path& file) {
  std::ifstream stream(file, std::ios::binary);
  const auto read = [&](auto& record) { return !stream.read(reinterpret_cast<char*>(&record), sizeof record).fail(); };
  ElfW(Ehdr) header{};
  if (!read(header) || std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_phentsize != sizeof(ElfW(Phdr)))
    return false;
  const std::uintmax_t size = fs::file_size(file);
  const auto lacks = [&](std::uintmax_t start, std::uintmax_t bytes) { return start > size || bytes > size - start; };
  stream.seekg(static_cast<std::streamoff>(header.e_phoff));
  for (int index = 0; index < header.e_phnum; ++index) {
    ElfW(Phdr) segment{};
    if (!read(segment) || lacks(segment.p_offset, segment.p_filesz)) return true;
  }
  return lacks(header.e_shoff, std::uintmax_t{header.e_shnum} * header.e_shentsize);
}

}  // namespace

const detail::EnvEntry& load_plugin(const fs::path& file) {
  std::error_code unreadable;
  if (!fs::is_regular_file(file, unreadable)) {
    throw ConfigError(fmt::format(
        "names {}, which is no file; in its project, run: cmake -B build && cmake --build build", file.string()));
  }
  if (is_cut_short(file))
    throw ConfigError(fmt::format("names {}, which is cut short; copy or build it again", file.string()));
  void* library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) throw ConfigError(fmt::format("cannot be loaded: {}; build it on this machine", dlerror()));
  const auto interface = reinterpret_cast<const char* (*)()>(dlsym(library, "shoal_plugin_interface"));
  if (interface == nullptr) {
    throw ConfigError(
        fmt::format("names {}, which is not a shoal plug-in; end its source with SHOAL_ENVIRONMENT(Name), and "
                    "build it with shoal_add_environment()",
                    file.string()));
  }
  const auto entry = reinterpret_cast<const detail::EnvEntry* (*)()>(dlsym(library, "shoal_plugin_entry"));
  if (entry == nullptr || interface() != std::string_view(SHOAL_PLUGIN_INTERFACE)) {
    throw ConfigError(fmt::format("was built for shoal {}, and this is {}; build {} again, against this one",
                                  interface(), SHOAL_PLUGIN_INTERFACE, file.string()));
  }
  return *entry();
}

bool is_own_plugin(const fs::path& written, const fs::path& run_folder) {
  std::error_code missing;
  struct stat file {};
  if (fs::canonical(written, missing) != written || missing || stat(written.c_str(), &file) != 0) return false;
  for (fs::path above = written; above.has_relative_path(); above = above.parent_path()) {
    if (fs::equivalent(above.parent_path(), run_folder, missing)) return false;
  }
  return file.st_uid == geteuid() || file.st_uid == 0;
}

}  // namespace shoal::sim
