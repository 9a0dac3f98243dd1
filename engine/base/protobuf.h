// Protobuf's wire format. shoal writes a few small kinds of message, which spares every user a dependency on protobuf.
#pragma once

#include <cstdint>
#include <string>

namespace shoal::engine::protobuf {

enum WireType { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

inline std::string varint(std::uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

/// A message is its fields, one after another.
inline std::string field(int number, WireType type, const std::string& bytes) {
  return varint(number << 3 | type) + (type == kDelimited ? varint(bytes.size()) : "") + bytes;
}

}  // namespace shoal::engine::protobuf
