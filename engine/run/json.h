#pragma once

#include <shoal/error.h>

#include <nlohmann/json.hpp>

namespace shoal::run {

/// Refuses deep nesting, which would overflow the stack of whatever copies or prints the result.
inline nlohmann::json parse_json(std::string_view text) {
  constexpr int kMaxDepth = 32;
  int depth = 0;
  bool in_string = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (in_string && text[i] == '\\') {
      ++i;
    } else if (text[i] == '"') {
      in_string = !in_string;
    } else if (!in_string) {
      depth += static_cast<int>(text[i] == '[' || text[i] == '{') - static_cast<int>(text[i] == ']' || text[i] == '}');
      if (depth > kMaxDepth) throw ConfigError("its JSON is nested more than 32 deep");
    }
  }
  return nlohmann::json::parse(text);
}

}  // namespace shoal::run
