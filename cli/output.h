// Text on its way to a terminal or a shell. Users' names and values must stay text there.
#pragma once

#include <fmt/format.h>

#include <cmath>
#include <cstdio>
#include <filesystem>
#include <nlohmann/json.hpp>

namespace shoal::cli {

/// With each control character spelled out, as in \x1b. It keeps the ends of lines only if `keeps_lines`.
std::string printable(std::string_view text, bool keeps_lines = true);
inline std::string printable_path(const std::filesystem::path& path) { return printable(path.native(), false); }

/// As one word of a command that can be pasted into a shell.
std::string shell_word(const std::filesystem::path& path);

/// To standard output.
template <class... Values>
void print(fmt::format_string<Values...> format, Values&&... values) {
  fmt::print("{}", printable(fmt::format(format, std::forward<Values>(values)...)));
}

/// To standard error, in one piece since ranks share it. A stream that is closed or full must not end a run.
template <class... Values>
void tell(fmt::format_string<Values...> format, Values&&... values) {
  static_cast<void>(std::fputs(printable(fmt::format(format, std::forward<Values>(values)...)).c_str(), stderr));
}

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
