#include "engine/settings/portable_keys.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/base/hash.h"
#include "engine/config/yaml.h"
#include "engine/placement/machine_settings.h"

namespace shoal::engine {
namespace {

void flatten(const Value& section, const std::string& prefix, std::map<std::string, std::string>& keys) {
  for (const Value& item : section.items) {
    if (prefix.empty() && std::ranges::count(local_keys(), item.key) > 0) continue;
    if (item.kind == Value::Kind::kMap) {
      flatten(item, prefix + item.key + ".", keys);
      continue;
    }
    std::string text = item.is_scalar() ? item.text : emit_yaml(item);
    if (text.ends_with('\n')) text.pop_back();
    const bool is_long = !item.is_scalar() && text.size() > 80;
    keys[prefix + item.key] = is_long ? fmt::format("a value with hash {:x}", hash_bytes(text)) : text;
  }
}

}  // namespace

std::map<std::string, std::string> portable_keys(const Value& resolved) {
  std::map<std::string, std::string> keys;
  flatten(resolved, "", keys);
  return keys;
}

Key::Change change_of(const Value& resolved, const std::string& path) {
  const Value* value = resolved.find_at(path);
  return value != nullptr && value->declaration ? value->declaration->change : Key::kRefused;
}

}  // namespace shoal::engine
