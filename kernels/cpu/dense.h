// Vector kernels for dense layers, dispatched at run time to the best instruction set that the processor has.
#pragma once

#include <cstddef>
#include <optional>

#include "common/network_shape.h"

namespace shoal::kernels::cpu {

/// c[row][column] = start + sum over k of a(row, k) * b[k][column]. Elements of `a` are broadcast, so it may have any
/// layout; vectors run along the columns, whose number is a multiple of kRowPadding.
struct Product {
  enum Start { kZero, kRowBias, kAccumulate };

  int rows, columns, depth;
  const float* a;
  std::ptrdiff_t a_row_stride, a_depth_stride;
  const float* b;
  std::ptrdiff_t b_stride;
  float* c;
  std::ptrdiff_t c_stride;
  Start start;
  const float* row_bias = nullptr;
  /// With kZero alone: `c` holds that activation's outputs, and the result is multiplied by the slopes at them.
  std::optional<Activation> chain = {};
};

void multiply(const Product& product);

/// In place, over `count` values, a multiple of kRowPadding. tanh is within 2e-6.
void activate(Activation activation, float* values, int count);

/// Six AVX2 or three AVX-512 vectors. A layer of width 64 then takes 12 KB of the first-level cache.
inline constexpr int kTileSamples = 48;
inline constexpr int kDotParts = 16;

/// The dot products of rows of kTileSamples, as [b_rows][a_rows][kDotParts] parts that are yet to be added up. It
/// leaves alone the parts beyond one vector.
void dot_rows(const float* a, int a_rows, const float* b, int b_rows, float* parts, bool accumulate);

/// to[column][row] = from[row][column]. Both counts are multiples of kLanes.
inline void transpose(const float* from, std::size_t from_stride, float* to, std::size_t to_stride, int rows,
                      int columns) {
  detail::vectorized([=] {
    for (int row = 0; row < rows; row += kLanes) {
      for (int column = 0; column < columns; column += kLanes) {
        detail::transpose_block(from + row * from_stride + column, from_stride, to + column * to_stride + row,
                                to_stride);
      }
    }
  });
}

}  // namespace shoal::kernels::cpu
