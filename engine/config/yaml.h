#pragma once

#include "engine/config/value.h"

namespace shoal::engine {

inline constexpr std::size_t kMaxYamlBytes = 8 << 20;

/// One document, with its aliases and merge keys expanded. An empty `file` leaves the values without an origin.
Value parse_yaml(const std::string& bytes, const std::string& file);

std::string emit_yaml(const Value& value);

}  // namespace shoal::engine
