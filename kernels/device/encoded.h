// Rows of numbers that are stored as floats, bytes or bits, and read as floats.
#pragma once

#include "kernels/device/prelude.h"

namespace shoal::kernels {

/// [row][size] values, where the user knows the size. A row of bits fills whole bytes, from their lowest bits up.
struct EncodedRows {
  SHOAL_FN EncodedRows(const float* floats = nullptr) : data(const_cast<float*>(floats)) {}  // NOLINT: floats are rows
  SHOAL_FN EncodedRows(void* data, ObservationType type) : data(data), type(type) {}

  SHOAL_FN static int row_bytes(ObservationType type, int size) {
    return type == ObservationType::kFloat  ? size * static_cast<int>(sizeof(float))
           : type == ObservationType::kByte ? size
                                            : divide_up(size, 8);
  }
  SHOAL_FN bool are_floats() const { return type == ObservationType::kFloat; }
  SHOAL_FN float* floats() const { return static_cast<float*>(data); }
  SHOAL_FN std::uint8_t* bytes() const { return static_cast<std::uint8_t*>(data); }

  /// The rows from `row` on.
  SHOAL_FN EncodedRows from(std::size_t row, int size) const { return {bytes() + row * row_bytes(type, size), type}; }
  /// Value `index` of the first row.
  SHOAL_FN float operator[](int index) const {
    if (are_floats()) return floats()[index];
    return to_float(type == ObservationType::kByte ? bytes()[index] : bytes()[index >> 3] >> (index & 7) & 1);
  }

  /// Copies the first row to rows of the same type.
  SHOAL_FN void copy_row(EncodedRows to, int size) const {
    for (int i = 0; i < size && are_floats(); ++i) to.floats()[i] = floats()[i];
    for (int i = 0, count = are_floats() ? 0 : row_bytes(type, size); i < count; ++i) to.bytes()[i] = bytes()[i];
  }

#ifndef __CUDACC__
  /// Values `index` to `index + kLanes - 1` of the first row.
  detail::FloatLanes lanes(int index) const {
    using Bytes = std::uint8_t __attribute__((vector_size(kLanes)));
    if (are_floats()) return detail::load_lanes(floats() + index);
    if (type == ObservationType::kByte) {
      Bytes narrow;
      memcpy(&narrow, bytes() + index, sizeof narrow);
      return to_float(detail::per_lane([&](int lane) { return +narrow[lane]; }));
    }
    const int word = bytes()[index >> 3] | bytes()[(index + kLanes - 1) >> 3] << 8;
    return to_float(splat<detail::IntLanes>(word >> (index & 7)) >> detail::kLaneIndex & 1);
  }
#endif

  void* data;
  ObservationType type = ObservationType::kFloat;
};

}  // namespace shoal::kernels
