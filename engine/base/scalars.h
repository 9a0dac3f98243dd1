// Numbers and flags as people write them, whatever the locale. A parser returns nullopt for any other text.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace shoal::engine {

/// A finite number, such as 0.5, 3e-4, 1_000 or 2.5k. The suffixes are k, M and G.
std::optional<double> parse_real(std::string_view text);
/// The same forms, where the value is whole and unambiguous; or hexadecimal after 0x.
std::optional<std::int64_t> parse_integer(std::string_view text);
/// Digits alone, up to nine.
std::optional<int> parse_count(const std::string& text);
/// True for text such as 10.000, which is ten in some countries and ten thousand in others.
bool may_group_thousands(std::string_view text);
/// true, yes or on and their opposites, in any letter case.
std::optional<bool> parse_flag(std::string_view text);

/// The shortest text that reads back to the same value, also in YAML 1.1, which wants a point before an exponent.
std::string format_real(double value);
std::string format_real(float value);

bool is_digit(char c);
/// 1 to 64 ASCII letters, digits, _ and -: what can stand in a dotted key or a tensor's name.
bool is_name(std::string_view text);

std::string lower_case(std::string_view text);
/// The parts between commas, without the spaces around them.
std::vector<std::string> split_list(const std::string& text);

}  // namespace shoal::engine
