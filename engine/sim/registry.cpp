#include "sim/registry.h"

#include <algorithm>
#include <mutex>

namespace shoal::sim {
namespace {

struct Registry {
  std::mutex mutex;
  std::vector<const detail::EnvEntry*> entries = built_in_environments();
};

Registry& registry() {
  static Registry instance;
  return instance;
}

}  // namespace

void register_environment(const detail::EnvEntry* entry) {
  const std::scoped_lock lock(registry().mutex);
  auto& entries = registry().entries;
  if (std::find(entries.begin(), entries.end(), entry) == entries.end()) entries.push_back(entry);
}

std::vector<const detail::EnvEntry*> known_environments() {
  const std::scoped_lock lock(registry().mutex);
  return registry().entries;
}

}  // namespace shoal::sim
