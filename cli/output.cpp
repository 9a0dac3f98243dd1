#include "output.h"

#include <algorithm>

namespace shoal::cli {
namespace {

/// The bytes of the control character that starts the text: 1 in ASCII, 2 for UTF-8's U+0080 to U+009F, or else 0.
int control_bytes(std::string_view text) {
  const auto byte = [&](std::size_t index) {
    return index < text.size() ? static_cast<unsigned char>(text[index]) : 0;
  };
  if (byte(0) < 0x20 || byte(0) == 0x7f) return 1;
  return byte(0) == 0xc2 && byte(1) >= 0x80 && byte(1) < 0xa0 ? 2 : 0;
}

}  // namespace

std::string printable(std::string_view text, bool keeps_lines) {
  std::string shown;
  while (!text.empty()) {
    const int spelled = keeps_lines && text.front() == '\n' ? 0 : control_bytes(text);
    for (const unsigned char byte : text.substr(0, spelled)) shown += fmt::format("\\x{:02x}", byte);
    if (spelled == 0) shown += text.front();
    text.remove_prefix(std::max(spelled, 1));
  }
  return shown;
}

std::string shell_word(const std::filesystem::path& path) {
  constexpr std::string_view kPlain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./,:@";
  std::string word = (path.native().starts_with('-') ? "./" : "") + path.native();  // not an option
  if (word.find_first_not_of(kPlain) == std::string::npos) return word;
  // Only $'...' has a way to write a control character.
  const bool has_controls = printable(word, false) != word;
  std::string quoted;
  for (const char c : word) {
    if (c == '\'') {
      quoted += has_controls ? "\\x27" : "'\\''";
    } else {
      quoted += c == '\\' && has_controls ? "\\\\" : std::string{c};
    }
  }
  return (has_controls ? "$'" : "'") + printable(quoted, false) + "'";
}

}  // namespace shoal::cli
