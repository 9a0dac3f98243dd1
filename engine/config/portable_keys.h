#pragma once

#include <map>

#include "config/value.h"

namespace shoal::config {

/// A resolved config's values by their dotted paths, without those that only say where a process runs. A long value
/// stands as its hash.
std::map<std::string, std::string> portable_keys(const Value& resolved);

}  // namespace shoal::config
