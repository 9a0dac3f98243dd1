#include "run/crc32c.h"

#include <array>

#include "run/bytes.h"

namespace shoal::run {
namespace {

/// [zeros][byte]: the remainder of a byte followed by that many zeros, so that a word takes one round of look-ups.
constexpr auto kRemainders = [] {
  constexpr std::uint32_t kPolynomial = 0x82f63b78;
  std::array<std::array<std::uint32_t, 256>, 8> table{};
  for (std::uint32_t byte = 0; byte < 256; ++byte) {
    std::uint32_t remainder = byte;
    for (auto& row : table) {
      for (int bit = 0; bit < 8; ++bit) remainder = (remainder >> 1) ^ (remainder % 2 * kPolynomial);
      row[byte] = remainder;
    }
  }
  return table;
}();

}  // namespace

std::uint32_t crc32c(std::string_view bytes, std::uint32_t before) {
  std::uint32_t crc = ~before;
  for (; bytes.size() >= 8; bytes.remove_prefix(8)) {
    const std::uint64_t word = value_at<std::uint64_t>(bytes) ^ crc;
    crc = 0;
#pragma GCC unroll 8
    for (int i = 0; i < 8; ++i) crc ^= kRemainders[7 - i][(word >> 8 * i) & 0xff];
  }
  for (const unsigned char byte : bytes) crc = (crc >> 8) ^ kRemainders[0][(crc ^ byte) & 0xff];
  return ~crc;
}

}  // namespace shoal::run
