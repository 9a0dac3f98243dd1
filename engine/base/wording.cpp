#include "engine/base/wording.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <numeric>
#include <utility>

namespace shoal::engine {
namespace {

constexpr std::size_t kLongestQuote = 80;

/// The Damerau-Levenshtein distance (insert, delete, replace or swap neighbours), ignoring case.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  const auto same = [&](std::size_t i, std::size_t j) { return (a[i - 1] | 0x20) == (b[j - 1] | 0x20); };
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<std::size_t> above = row;
  for (std::size_t i = 1; i <= a.size(); ++i) {
    const std::vector<std::size_t> two_above = std::exchange(above, row);
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({above[j - 1] + (same(i, j) ? 0 : 1), row[j - 1] + 1, above[j] + 1});
      if (i > 1 && j > 1 && same(i, j - 1) && same(i - 1, j)) row[j] = std::min(row[j], two_above[j - 2] + 1);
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
  // These invisible characters come with text pasted from a web page.
  for (const char* space : {"\u00a0", "\u202f"}) boost::replace_all(quoted, space, "<no-break space>");
  boost::replace_all(quoted, "\u200b", "<zero-width space>");
  boost::replace_all(quoted, "\ufeff", "<byte-order mark>");
  return quoted + (length < text.size() ? "...'" : "'");
}

std::string list_words(const std::vector<std::string>& words, std::string_view conjunction) {
  if (words.size() < 2) return words.empty() ? "none" : words.front();
  return fmt::format("{} {} {}", fmt::join(words.begin(), words.end() - 1, ", "), conjunction, words.back());
}

std::string list_at_most(std::vector<std::string> items, std::size_t most, std::string_view more) {
  if (items.size() > most) items[most - 1] = fmt::format("{} {}", items.size() - most + 1, more);
  return fmt::format("{}", fmt::join(items.begin(), items.begin() + std::min(items.size(), most), ", "));
}

std::string nearest(std::string_view given, const std::vector<std::string>& names) {
  given = given.substr(0, kLongestQuote);
  const auto distance = [&](const std::string& name) { return edit_distance(given, name); };
  const auto best = std::ranges::min_element(names, {}, distance);
  return best != names.end() && distance(*best) <= (given.size() + 2) / 3 ? *best : "";
}

std::string suggest(std::string_view given, const std::vector<std::string>& names) {
  const std::string meant = nearest(given, names);
  return meant.empty() ? "choose from " + list_words(names) : fmt::format("did you mean {}?", meant);
}

}  // namespace shoal::engine
