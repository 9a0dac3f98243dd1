#include "kernels/device/modules.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <mutex>

namespace shoal::kernels {
namespace {

namespace fs = std::filesystem;

struct Offers {
  std::mutex mutex;
  std::map<std::type_index, std::shared_ptr<const void>> by_type;
};

Offers& offers() {
  static Offers& all = *new Offers;  // outlives any thread that is still at work on exit
  return all;
}

// Asked while the library loads, since the loader may know it by a path that is relative to that working directory.
const fs::path kFolder = [] {
  Dl_info library{};
  std::error_code missing;
  return dladdr(reinterpret_cast<const void*>(&offers), &library) != 0
             ? fs::canonical(library.dli_fname, missing).parent_path()
             : fs::path();
}();

}  // namespace

Library::Library(const std::string& name)
    : handle_(dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL)), problem_(handle_ == nullptr ? dlerror() : "") {}

void* Library::address_of(const char* name) const { return handle_ != nullptr ? dlsym(handle_, name) : nullptr; }

fs::path own_library_folder() { return kFolder; }

bool has_module(const std::string& name) {
  return std::string_view(" " SHOAL_MODULES " ").find(' ' + name + ' ') != std::string_view::npos;
}

std::string load_module(const std::string& name) {
  return Library(kFolder / fmt::format("libshoal_{}.so." SHOAL_VERSION, name)).problem();
}

void keep_offer(std::type_index type, std::shared_ptr<const void> offer) {
  const std::scoped_lock lock(offers().mutex);
  if (!offers().by_type.emplace(type, std::move(offer)).second)
    throw std::logic_error(fmt::format("two offers have the type {}", type.name()));
}

const void* find_offer(std::type_index type) {
  const std::scoped_lock lock(offers().mutex);
  const auto found = offers().by_type.find(type);
  if (found == offers().by_type.end()) throw std::logic_error(fmt::format("no module offers {}", type.name()));
  return found->second.get();
}

}  // namespace shoal::kernels
