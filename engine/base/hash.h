// Quick hashes that are the same on every machine. They detect accidents, and resist no attack.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace shoal::engine {

inline constexpr std::uint64_t kEmptyHash = 0xcbf29ce484222325;

/// FNV-1a's step on a whole word, with a shift that brings the high bits down.
inline std::uint64_t mix(std::uint64_t hash, std::uint64_t word) {
  hash = (hash ^ word) * 0x100000001b3;
  return hash ^ (hash >> 29);
}

inline std::uint64_t hash_bytes(std::string_view bytes, std::uint64_t hash = kEmptyHash) {
  for (const unsigned char byte : bytes) hash = mix(hash, byte);
  return hash;
}

template <class T>
std::uint64_t hash_values(std::span<const T> values, std::uint64_t hash = kEmptyHash) {
  return hash_bytes({reinterpret_cast<const char*>(values.data()), values.size_bytes()}, hash);
}

/// Castagnoli's CRC. `before` is that of the bytes that precede these.
std::uint32_t crc32c(std::string_view bytes, std::uint32_t before = 0);

/// Whether the last four bytes are the CRC of the others.
bool ends_with_checksum(std::string_view bytes);

}  // namespace shoal::engine
