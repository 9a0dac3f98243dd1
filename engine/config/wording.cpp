#include "config/wording.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

namespace shoal::config {
namespace {

constexpr std::size_t kLongestQuote = 80;

/// Levenshtein's, with letter case ignored.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 0; j < b.size(); ++j) {
      const std::size_t replaced = diagonal + ((letter | 0x20) == (b[j] | 0x20) ? 0 : 1);
      diagonal = row[j + 1];
      row[j + 1] = std::min({replaced, row[j] + 1, row[j + 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string quote(std::string_view text) {
  std::size_t length = std::min(text.size(), kLongestQuote);
  while (length > 0 && length < text.size() && (text[length] & 0xc0) == 0x80) --length;  // whole UTF-8 characters
  std::string quoted = "'";
  for (const unsigned char byte : text.substr(0, length)) {
    quoted += byte < 0x20 || byte == 0x7f ? fmt::format("\\x{:02x}", byte) : std::string(1, static_cast<char>(byte));
  }
  return quoted + (length < text.size() ? "...'" : "'");
}

std::string list_words(const std::vector<std::string>& words, std::string_view conjunction) {
  if (words.size() < 2) return words.empty() ? "none" : words.front();
  return fmt::format("{} {} {}", fmt::join(words.begin(), words.end() - 1, ", "), conjunction, words.back());
}

std::string suggest(std::string_view given, const std::vector<std::string>& names) {
  given = given.substr(0, kLongestQuote);
  const auto nearest = std::min_element(names.begin(), names.end(), [&](const auto& a, const auto& b) {
    return edit_distance(given, a) < edit_distance(given, b);
  });
  if (nearest != names.end() && edit_distance(given, *nearest) <= (given.size() + 2) / 3) {
    return fmt::format("did you mean {}?", *nearest);
  }
  return "choose from " + list_words(names);
}

}  // namespace shoal::config
