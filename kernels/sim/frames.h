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

/// Keeps the flags that are also set in `others`.
struct IntersectFlags {
  std::uint8_t* flags;
  const std::uint8_t* others;
  int count;

  SHOAL_FN void operator()(int index) const { flags[index] &= others[index]; }
};

}  // namespace shoal::kernels
