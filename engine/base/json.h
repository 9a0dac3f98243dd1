#pragma once

#include <shoal/error.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <tuple>

namespace shoal::engine {

/// Refuses deep nesting, which would overflow the stack of whatever copies or prints the result, and a count
/// of values whose tree would take many times the memory of the text.
inline nlohmann::json parse_json(std::string_view text) {
  using Event = nlohmann::json::parse_event_t;
  int values = 0;
  // This pass keeps nothing. With a callback, the parser takes quadratic time to build a list of objects.
  std::ignore = nlohmann::json::parse(text, [&](int depth, Event event, const nlohmann::json&) {
    const bool opens = event == Event::array_start || event == Event::object_start;
    if (opens && depth >= 32) throw ConfigError("its JSON is nested more than 32 deep");
    if ((opens || event == Event::value) && ++values > 1 << 25)
      throw ConfigError("its JSON holds more than 2^25 values");
    return opens;
  });
  return nlohmann::json::parse(text);
}

/// On one line, with any invalid UTF-8 replaced.
inline std::string dump_json(const nlohmann::json& json) {
  return json.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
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

}  // namespace shoal::engine
