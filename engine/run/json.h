#pragma once

#include <shoal/error.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

namespace shoal::run {

/// Refuses deep nesting, which would overflow the stack of whatever copies or prints the result, and a count
/// of values whose tree would take many times the memory of the text.
inline nlohmann::json parse_json(std::string_view text) {
  constexpr int kMaxDepth = 32;
  constexpr int kMaxValues = 1 << 25;
  int depth = 0;
  int values = 0;
  bool in_string = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (in_string && text[i] == '\\') {
      ++i;
    } else if (text[i] == '"') {
      in_string = !in_string;
    } else if (!in_string) {
      depth += static_cast<int>(text[i] == '[' || text[i] == '{') - static_cast<int>(text[i] == ']' || text[i] == '}');
      if (depth > kMaxDepth) throw ConfigError("its JSON is nested more than 32 deep");
      values += static_cast<int>(text[i] == '[' || text[i] == '{' || text[i] == ',');
      if (values > kMaxValues) throw ConfigError("its JSON holds more than 2^25 values");
    }
  }
  return nlohmann::json::parse(text);
}

/// The numbers of nested lists, in order.
template <class T>
std::vector<T> flatten(const nlohmann::json& json) {
  if (!json.is_array()) {
    const double value = json.is_boolean() ? static_cast<double>(json.get<bool>()) : json.get<double>();
    if (std::abs(value) >= (std::is_integral_v<T> ? 0x1p31 : 0x1p127)) throw ConfigError("it holds a number too large");
    if (std::is_integral_v<T> && value != std::floor(value))
      throw ConfigError("it holds a fraction where a whole number belongs");
    return {static_cast<T>(value)};
  }
  std::vector<T> values;
  for (const nlohmann::json& item : json) std::ranges::copy(flatten<T>(item), std::back_inserter(values));
  return values;
}

}  // namespace shoal::run
