#pragma once

#include <cstdint>
#include <string_view>

namespace shoal::engine {

/// Castagnoli's CRC. `before` is that of the bytes that precede these.
std::uint32_t crc32c(std::string_view bytes, std::uint32_t before = 0);

}  // namespace shoal::engine
