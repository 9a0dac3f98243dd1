#pragma once

#include <string>
#include <string_view>

namespace shoal::engine {

/// A text file's bytes as UTF-8, with no byte-order mark and with \n for each end of line. It may have been UTF-16 or
/// UTF-32. Throws a ConfigError that says what is wrong, but not in which file.
std::string decode_text(std::string_view bytes);

}  // namespace shoal::engine
