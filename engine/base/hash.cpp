#include "engine/base/hash.h"

#include <isa-l/crc.h>

#include "engine/base/bytes.h"

namespace shoal::engine {

std::uint32_t crc32c(std::string_view bytes, std::uint32_t before) {
  std::uint32_t crc = ~before;
  while (!bytes.empty()) {
    const std::string_view part = bytes.substr(0, 1 << 30);  // ISA-L takes the length as an int, and only reads.
    crc = crc32_iscsi(reinterpret_cast<unsigned char*>(const_cast<char*>(part.data())), static_cast<int>(part.size()),
                      crc);
    bytes.remove_prefix(part.size());
  }
  return ~crc;
}

bool ends_with_checksum(std::string_view bytes) {
  const std::size_t covered = bytes.size() - sizeof(std::uint32_t);
  return covered < bytes.size() && crc32c(bytes.substr(0, covered)) == value_at<std::uint32_t>(bytes.substr(covered));
}

}  // namespace shoal::engine
