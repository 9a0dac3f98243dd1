// Passes over the observations that an environment has written, before a learner reads them.
#pragma once

#include "kernels/device/encoded.h"

namespace shoal::kernels {

/// Packs a frame that holds a byte for each bit. An index is one byte of the packed rows.
struct PackBits {
  const std::uint8_t* flags;  // [row][size]
  std::uint8_t* packed;
  int size, agents;
  const std::uint8_t* wanted;  // [env], or null for all
  int count;

  SHOAL_FN void operator()(int index) const {
    const int row_bytes = divide_up(size, 8), row = index / row_bytes, first = index % row_bytes * 8;
    if (wanted != nullptr && wanted[row / agents] == 0) return;
    const std::uint8_t* own = flags + static_cast<std::size_t>(row) * size + first;
    int byte = 0;
    for (int bit = 0; bit < shoal::min(8, size - first); ++bit) byte |= own[bit] << bit;
    packed[index] = static_cast<std::uint8_t>(byte);
  }
};

/// Writes one group's observations, as floats, into its columns of the joined observations. An index is one agent of
/// the group, in one environment of one frame.
struct JoinObservations {
  EncodedRows observations;  // [frame and env][row_stride][size], from the group's first agent
  int size, agents, row_stride;
  float* joined;  // [frame and env][joined_size], from the group's first column
  std::size_t joined_size;
  int count;

  SHOAL_FN void operator()(int index) const {
    const std::size_t env = index / agents, agent = index % agents;
    const EncodedRows row = observations.from(env * row_stride + agent, size);
    for (int i = 0; i < size; ++i) joined[env * joined_size + agent * size + i] = row[i];
  }
};

struct IntersectFlags {
  std::uint8_t* both;
  const std::uint8_t *first, *second;
  int count;

  SHOAL_FN void operator()(int index) const { both[index] = first[index] & second[index]; }
};

/// Copies rows of several arrays at once, between one agent's arrays and those of its whole set. An index is one piece
/// of a row.
struct CopyAgentRows {
  static constexpr int kMostArrays = 7, kPieceBytes = 32;

  struct Array {
    std::uint8_t* to;
    const std::uint8_t* from;
    int row_bytes;
  };

  /// Call it once for each array, in place of setting `arrays` and what follows.
  void add(void* to, const void* from, int row_bytes) {
    arrays[array_count++] = {static_cast<std::uint8_t*>(to), static_cast<const std::uint8_t*>(from), row_bytes};
    pieces = shoal::max(pieces, divide_up(row_bytes, kPieceBytes));
    count = rows * pieces;
  }

  SHOAL_FN void operator()(int index) const {
    const std::size_t row = index / pieces;
    const int first = index % pieces * kPieceBytes;
    SHOAL_KEEP_LOOP
    for (int array = 0; array < array_count; ++array) {
      const int size = arrays[array].row_bytes, last = shoal::min(first + kPieceBytes, size);
      std::uint8_t* to = arrays[array].to + row * to_stride * size;
      const std::uint8_t* from = arrays[array].from + row * from_stride * size;
      if (size % 4 == 0) {
        for (int i = first / 4; i < last / 4; ++i)
          reinterpret_cast<int*>(to)[i] = reinterpret_cast<const int*>(from)[i];
      } else {
        for (int i = first; i < last; ++i) to[i] = from[i];
      }
    }
  }

  int rows, to_stride, from_stride;  // the strides count rows
  Array arrays[kMostArrays] = {};
  int array_count = 0, pieces = 0, count = 0;
};

}  // namespace shoal::kernels
