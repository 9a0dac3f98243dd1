#include "engine/base/scalars.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <charconv>
#include <cmath>
#include <sstream>

namespace shoal::engine {
namespace {

/// The number as `from_chars` reads it: no plus sign or underscores between digits, and a suffix as an exponent.
std::string normalize(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  std::string number;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool follows_digit = i > 0 && is_digit(text[i - 1]);
    const bool is_last = i + 1 == text.size();
    if (text[i] == '_' && follows_digit && !is_last && is_digit(text[i + 1])) continue;
    const std::size_t suffix = follows_digit && is_last ? std::string_view("kKMG").find(text[i]) : std::string::npos;
    number += suffix != std::string::npos ? std::string{'e', "3369"[suffix]} : std::string{text[i]};
  }
  return number;
}

template <class T>
std::optional<T> read_whole(std::string_view text, auto... base) {
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base...);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

std::string with_point(std::string text) {
  const std::size_t exponent = text.find('e');
  if (exponent != std::string::npos && text.find('.') == std::string::npos) text.insert(exponent, ".0");
  return text;
}

}  // namespace

std::optional<double> parse_real(std::string_view text) {
  const std::optional<double> value = read_whole<double>(normalize(text));
  return value && std::isfinite(*value) ? value : std::nullopt;
}

std::optional<std::int64_t> parse_integer(std::string_view text) {
  if (text.starts_with("0x") && !text.starts_with("0x-")) return read_whole<std::int64_t>(text.substr(2), 16);
  if (may_group_thousands(text)) return std::nullopt;
  if (const auto exact = read_whole<std::int64_t>(normalize(text))) return exact;
  const std::optional<double> value = parse_real(text);
  if (!value || *value != std::floor(*value) || std::abs(*value) >= 0x1p53) return std::nullopt;
  return static_cast<std::int64_t>(*value);
}

std::optional<int> parse_count(const std::string& text) {
  if (text.empty() || text.size() > 9 || text.find_first_not_of("0123456789") != std::string::npos) return std::nullopt;
  return std::stoi(text);
}

bool may_group_thousands(std::string_view text) {
  return text.ends_with(".000") && !text.starts_with('0') && text.find('.') <= 3 &&
         std::ranges::all_of(text, [](char c) { return is_digit(c) || c == '.'; });
}

std::optional<bool> parse_flag(std::string_view text) {
  const std::string word = lower_case(text);
  if (word == "true" || word == "yes" || word == "on") return true;
  if (word == "false" || word == "no" || word == "off") return false;
  return std::nullopt;
}

std::string format_real(double value) { return with_point(fmt::format("{}", value)); }
std::string format_real(float value) { return with_point(fmt::format("{}", value)); }

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool is_name(std::string_view text) {
  constexpr std::string_view kAllowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";
  return !text.empty() && text.size() <= 64 && text.find_first_not_of(kAllowed) == std::string::npos;
}

std::string lower_case(std::string_view text) {
  return boost::to_lower_copy(std::string(text), std::locale::classic());
}

std::vector<std::string> split_list(const std::string& text) {
  std::vector<std::string> parts;
  std::istringstream stream(text + ",");
  for (std::string part; std::getline(stream, part, ',');) {
    part.erase(0, part.find_first_not_of(' '));
    parts.push_back(part.substr(0, part.find_last_not_of(' ') + 1));
  }
  return parts;
}

}  // namespace shoal::engine
