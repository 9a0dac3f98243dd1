#include "kernels/device/cpu/bf16.h"

#ifdef __x86_64__
#include <immintrin.h>

#define SHOAL_BF16 __attribute__((target("avx512f,avx512bw,avx512bf16")))

namespace shoal::kernels::cpu {
namespace {

constexpr int kWidth = 16;  // of a vector

/// The first `count` values, and zeros in place of any others.
SHOAL_BF16 __m512 load_first(const float* from, int count) {
  return count >= kWidth ? _mm512_loadu_ps(from) : _mm512_maskz_loadu_ps((1 << std::max(count, 0)) - 1, from);
}

SHOAL_BF16 __m512i round_both(__m512 low, __m512 high) {
  return reinterpret_cast<__m512i>(_mm512_cvtne2ps_pbh(high, low));
}

/// Rounds [rows][depth] into [rows][pair_stride(depth / 2)].
SHOAL_BF16 void pair_columns(Product::Rows<const float> from, int rows, int depth, std::uint32_t* to) {
  for (int row = 0; row < rows; ++row, from.data += from.stride, to += pair_stride(divide_up(depth, 2))) {
    for (int k = 0; k < depth; k += 2 * kWidth) {
      _mm512_storeu_si512(to + k / 2, round_both(load_first(from.data + k, depth - k),
                                                 load_first(from.data + k + kWidth, depth - k - kWidth)));
    }
  }
}

/// A thread's room for a block of one factor.
class PairBuffer {
 public:
  std::uint32_t* reserve(std::size_t pairs) {
    if (lines_.size() * kWidth < pairs) lines_.resize(divide_up(pairs, kWidth));
    return lines_.front().pairs;
  }

 private:
  struct alignas(64) Line {
    std::uint32_t pairs[kWidth];
  };

  std::vector<Line> lines_;
};

const float* as_lanes(const std::uint32_t* pairs) { return reinterpret_cast<const float*>(pairs); }

Product::Broadcast pair_left(Product::Broadcast a, int rows, int depth, PairBuffer& buffer) {
  if (a.depth_stride != 1) {
    std::uint32_t* pairs = buffer.reserve(paired_size(depth, rows));
    pair_rows({a.data, a.depth_stride}, depth, rows, pairs);
    return {as_lanes(pairs), 1, pair_stride(rows)};
  }
  const std::ptrdiff_t stride = pair_stride(divide_up(depth, 2));
  std::uint32_t* pairs = buffer.reserve(rows * stride);
  pair_columns({a.data, a.row_stride}, rows, depth, pairs);
  return {as_lanes(pairs), stride, 1};
}

}  // namespace

bool has_quick_bf16() {
  // Intel's cores issue the instruction too slowly for it to beat fp32.
  return __builtin_cpu_is("amd") && __builtin_cpu_supports("avx512bf16");
}

SHOAL_BF16 void pair_rows(Product::Rows<const float> from, int depth, int columns, std::uint32_t* to) {
  const __m512i lanes = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
  const __m512i interleaved =
      _mm512_add_epi32(_mm512_mullo_epi32(lanes, _mm512_set1_epi32(0x10001)), _mm512_set1_epi32(kWidth << 16));
  for (int k = 0; k < depth; k += 2, from.data += 2 * from.stride, to += pair_stride(columns)) {
    const int next_columns = k + 1 < depth ? columns : 0;
    for (int i = 0; i < columns; i += kWidth) {
      const __m512i both =
          round_both(load_first(from.data + i, columns - i), load_first(from.data + from.stride + i, next_columns - i));
      _mm512_storeu_si512(to + i, _mm512_permutexvar_epi16(interleaved, both));
    }
  }
}

void multiply_rounded(const Product& p, const std::uint32_t* paired_b) {
  // Blocks of both factors stay in the second-level cache. A derivative applies to a whole sum, so that is not cut.
  constexpr int kMostRows = 192, kMostColumns = 768;
  const int most_depth = p.chain ? p.depth : 256;
  thread_local PairBuffer left, right;
  for (int k = 0; k < p.depth; k += most_depth) {
    const int depth = std::min(most_depth, p.depth - k);
    for (int column = 0; column < p.columns; column += kMostColumns) {
      Product part = p;
      part.columns = std::min(kMostColumns, p.columns - column);
      part.depth = divide_up(depth, 2);
      part.start = k == 0 ? p.start : Product::kAccumulate;
      if (paired_b != nullptr) {
        part.b = {as_lanes(paired_b + paired_size(k, p.columns) + column), pair_stride(p.columns)};
      } else {
        std::uint32_t* pairs = right.reserve(paired_size(depth, part.columns));
        pair_rows({p.b.data + k * p.b.stride + column, p.b.stride}, depth, part.columns, pairs);
        part.b = {as_lanes(pairs), pair_stride(part.columns)};
      }
      for (int row = 0; row < p.rows; row += kMostRows) {
        part.rows = std::min(kMostRows, p.rows - row);
        part.a = pair_left({p.a.data + row * p.a.row_stride + k * p.a.depth_stride, p.a.row_stride, p.a.depth_stride},
                           part.rows, depth, left);
        part.c.data = p.c.data + row * p.c.stride + column;
        if (p.row_bias != nullptr) part.row_bias = p.row_bias + row;
        multiply_pairs(part);
      }
    }
  }
}

}  // namespace shoal::kernels::cpu
#else
namespace shoal::kernels::cpu {

bool has_quick_bf16() { return false; }
void pair_rows(Product::Rows<const float>, int, int, std::uint32_t*) { std::abort(); }
void multiply_rounded(const Product&, const std::uint32_t*) { std::abort(); }

}  // namespace shoal::kernels::cpu
#endif
