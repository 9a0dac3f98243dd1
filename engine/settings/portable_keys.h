#pragma once

#include <map>

#include "engine/config/value.h"

namespace shoal::engine {

/// A resolved config's values by their dotted paths, without the keys that only say where a process runs. A long list
/// is replaced by its hash.
std::map<std::string, std::string> portable_keys(const Value& resolved);

/// What a resume does when the key at that path has changed.
Key::Change change_of(const Value& resolved, const std::string& path);

}  // namespace shoal::engine
