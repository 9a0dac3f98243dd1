#include "engine/sim/registry.h"

#include <mutex>

namespace shoal::engine {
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

std::vector<const detail::EnvEntry*> known_environments() {
  const std::scoped_lock lock(registry().mutex);
  return registry().entries;
}

}  // namespace shoal::engine

bool shoal::detail::register_environment(const EnvEntry* entry) {
  const std::scoped_lock lock(engine::registry().mutex);
  engine::registry().entries.push_back(entry);
  return true;
}
