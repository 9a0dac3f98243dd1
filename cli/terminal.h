// Text on its way to a terminal or a shell. Users' names and values must stay text there.
#pragma once

#include <fmt/format.h>

#include <cstdio>
#include <filesystem>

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

}  // namespace shoal::cli
