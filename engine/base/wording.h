// Helpers that word error messages.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace shoal::engine {

inline constexpr const char* kNoCommas = "numbers take a decimal point and no commas";

/// In single quotes, cut to a readable length, with control characters and unusual spaces spelled out.
std::string quote(std::string_view text);

/// "a, b or c".
std::string list_words(const std::vector<std::string>& words, std::string_view conjunction = "or");

/// "a, b, 7 `more`", in at most `most` parts.
std::string list_at_most(std::vector<std::string> items, std::size_t most, std::string_view more);

/// The name that `given` most resembles, or empty where none is near.
std::string nearest(std::string_view given, const std::vector<std::string>& names);

/// "did you mean x?" where a name is near `given`, else "choose from a, b or c".
std::string suggest(std::string_view given, const std::vector<std::string>& names);

}  // namespace shoal::engine
