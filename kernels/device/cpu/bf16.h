// Products whose factors are rounded to bf16, and whose sums stay in fp32. The instructions take two neighbouring terms
// of a sum in each 32-bit lane, so the factors are first copied into such pairs.
#pragma once

#include <algorithm>

#include "kernels/device/cpu/matmul.h"

namespace shoal::kernels::cpu {

/// Whether this processor multiplies faster in bf16 than in fp32. The functions below need that.
bool has_quick_bf16();

/// Rounding a narrow layer's factors would save no time. The rule ignores the number of samples, so that a sample's
/// result does not depend on how threads share a batch.
inline bool repays_rounding(const Linear& linear) { return linear.inputs >= 16 && linear.outputs >= 16; }

/// An odd number of cache lines, so that the rows spread over all the cache's sets.
constexpr int pair_stride(int pairs) { return round_up(pairs, 16) | 16; }
constexpr std::size_t paired_size(int depth, int columns) {
  return std::size_t{1} * divide_up(depth, 2) * pair_stride(columns);
}

/// Rounds [depth][columns] into [depth / 2][pair_stride(columns)]. An odd last row is paired with zeros.
void pair_rows(Product::Rows<const float> from, int depth, int columns, std::uint32_t* to);

/// The same for a matrix that is stored as [columns][depth]. `columns` is a multiple of kRowPadding.
void pair_transposed(Product::Rows<const float> from, int depth, int columns, std::uint32_t* to);

/// Rounds a left factor, one of whose strides must be 1, into `paired_left_size` pairs.
Product::Broadcast pair_left(Product::Broadcast a, int rows, int depth, std::uint32_t* to);
constexpr std::size_t paired_left_size(int rows, int depth) {
  return std::max(paired_size(depth, rows), std::size_t{1} * rows * pair_stride(divide_up(depth, 2)));
}

/// The factors that the caller has rounded already, because it uses them many times or has them in another layout.
struct PairedFactors {
  Product::Broadcast a = {};
  const std::uint32_t* b = nullptr;
};

void multiply_rounded(const Product& product, const PairedFactors& paired = {});

inline void multiply(const Product& product, bool rounds) { rounds ? multiply_rounded(product) : multiply(product); }

/// In place, over a multiple of 16 values. It is within 1e-4, which is less than rounding the result to bf16 adds.
void rough_tanh(float* values, int count);

}  // namespace shoal::kernels::cpu
