// Vector kernels for dense layers, dispatched at run time to the best instruction set that the processor has.
#pragma once

#include <cstddef>
#include <optional>

#include "kernels/device/matrix.h"

namespace shoal::kernels::cpu {

/// c[row][column] = start + sum over k of a(row, k) * b[k][column]. Elements of `a` are broadcast, so it may have any
/// layout; vectors run along the columns, whose number is a multiple of kRowPadding.
struct Product {
  enum Start { kZero, kRowBias, kAccumulate };

  struct Broadcast {
    const float* data;
    std::ptrdiff_t row_stride, depth_stride;
  };
  template <class T>
  struct Rows {
    T* data;
    std::ptrdiff_t stride;
  };

  int rows, columns, depth;
  Broadcast a;
  Rows<const float> b;
  Rows<float> c;
  Start start = kZero;
  const float* row_bias = nullptr;
  /// Only with kZero: `c` initially holds this activation's outputs, and the product is multiplied by its derivative.
  std::optional<FastActivation> chain = {};
};

void multiply(const Product& product);
/// For bf16.h: each element of `a` and `b` is a pair of bf16, and `depth` counts pairs.
void multiply_pairs(const Product& product);

/// In place, over `count` values, a multiple of kRowPadding. tanh is within 2e-6.
void activate(FastActivation activation, float* values, int count);

/// Six AVX2 or three AVX-512 vectors. A layer of width 64 then takes 12 KB of the first-level cache.
inline constexpr int kTileSamples = 48;
inline constexpr int kDotParts = 16;

/// The dot product of each row of `a` with each row of `b`, all of length kTileSamples. `parts` is
/// [b_rows][a_rows][kDotParts] partial sums, one per SIMD lane; entries beyond the vector width are not written.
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
