#include "fuzzing.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <system_error>

#include "engine/config/value.h"

namespace shoal::fuzz {
namespace {

bool names_a_file(const engine::Value& value) {
  const bool is_path = value.key == "plugin" || value.key == "start_states" || value.key == "load";
  return (is_path && !value.text.empty()) || std::ranges::any_of(value.items, names_a_file);
}

}  // namespace

std::filesystem::path as_file(const std::string& bytes) {
  static const int descriptor = memfd_create("input", 0);
  if (ftruncate(descriptor, 0) != 0 || pwrite(descriptor, bytes.data(), bytes.size(), 0) != std::ssize(bytes))
    throw std::system_error(errno, std::generic_category(), "cannot write the input");
  return "/proc/self/fd/" + std::to_string(descriptor);
}

void resolve(const Config& config) {
  if (names_a_file(tree_of(config))) return;
  const std::string resolved = config.resolved();
  try {
    if (Config::parse(resolved).resolved() != resolved) throw ConfigError("it changed");
  } catch (const ConfigError& error) {
    throw std::logic_error(resolved + "does not read back: " + error.what());
  }
}

}  // namespace shoal::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    shoal::fuzz::read({data, data + size});
  } catch (const shoal::ConfigError&) {  // a refusal is a sound answer
  }
  return 0;
}
