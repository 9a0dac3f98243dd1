#pragma once

#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>

namespace shoal::cli {

using Json = nlohmann::ordered_json;

/// Paths need not be valid UTF-8.
inline void print_json(const Json& json) {
  fmt::print("{}\n", json.dump(-1, ' ', false, Json::error_handler_t::replace));
}

/// Three significant digits: "950", "12.3k", "4.56M".
inline std::string abbreviate(double count) {
  const char* suffix = "";
  for (const char* next : {"k", "M", "G", "T"}) {
    if (count < 999.5) break;
    count /= 1000;
    suffix = next;
  }
  return fmt::format("{:.3g}{}", count, suffix);
}

}  // namespace shoal::cli
