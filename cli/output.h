#pragma once

#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "terminal.h"

namespace shoal::cli {

using Json = nlohmann::ordered_json;

/// Paths need not be valid UTF-8.
inline void print_json(const Json& json) {
  fmt::print("{}\n", json.dump(-1, ' ', true, Json::error_handler_t::replace));
}

/// With `decimals` decimals, or with four significant digits for a very small or very large value.
inline std::string figure(double value, int decimals = 3) {
  const bool is_ordinary = value == 0 || (std::abs(value) >= 0.01 && std::abs(value) < 1e9);
  return is_ordinary ? fmt::format("{:.{}f}", value, decimals) : fmt::format("{:.4g}", value);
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
