// Products whose factors are rounded to bf16, and whose sums stay in fp32. The instructions take two neighbouring terms
// of a sum in each 32-bit lane, so the factors are first copied into such pairs.
#pragma once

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

/// One of `a`'s strides must be 1. A caller that uses one `b` many times passes it as `pair_rows` gives it.
void multiply_rounded(const Product& product, const std::uint32_t* paired_b = nullptr);

inline void multiply(const Product& product, bool rounds) { rounds ? multiply_rounded(product) : multiply(product); }

}  // namespace shoal::kernels::cpu
