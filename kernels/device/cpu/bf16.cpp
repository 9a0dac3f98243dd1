#include "kernels/device/cpu/bf16.h"

#ifdef __x86_64__
#include <immintrin.h>

#include <cmath>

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

/// Transposes the 8 x 8 words in the lower halves of the vectors, and those in the upper halves.
SHOAL_BF16 void transpose_halves(__m512i (&rows)[kLanes]) {
  using Words = int __attribute__((vector_size(64)));
  SHOAL_UNROLL
  for (int round = 0; round < 3; ++round) {
    __m512i merged[kLanes];
    SHOAL_UNROLL
    for (std::size_t i = 0; i < kLanes / 2; ++i) {
      const auto a = reinterpret_cast<Words>(rows[i]), b = reinterpret_cast<Words>(rows[i + kLanes / 2]);
      merged[2 * i] = reinterpret_cast<__m512i>(
          __builtin_shufflevector(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 8, 24, 9, 25, 10, 26, 11, 27));
      merged[2 * i + 1] = reinterpret_cast<__m512i>(
          __builtin_shufflevector(a, b, 4, 20, 5, 21, 6, 22, 7, 23, 12, 28, 13, 29, 14, 30, 15, 31));
    }
    SHOAL_UNROLL
    for (int i = 0; i < kLanes; ++i) rows[i] = merged[i];
  }
}

/// tanh on [0, kReach] as 32 parabolas, each through the ends and the middle of its piece. Two vectors hold each
/// coefficient of them all, so one permutation looks it up.
struct TanhPieces {
  static constexpr int kPieces = 2 * kWidth;
  static constexpr float kPerUnit = 6, kReach = (kPieces - 0.51f) / kPerUnit;

  TanhPieces() {
    for (int piece = 0; piece < kPieces; ++piece) {
      const double a = std::max(piece - 0.5, 0.0) / kPerUnit, c = (piece + 0.5) / kPerUnit, b = (a + c) / 2;
      const double slope = (std::tanh(b) - std::tanh(a)) / (b - a);
      const double bend = ((std::tanh(c) - std::tanh(b)) / (c - b) - slope) / (c - a);
      coefficients[0][piece] = static_cast<float>(std::tanh(a) - slope * a + bend * a * b);
      coefficients[1][piece] = static_cast<float>(slope - bend * (a + b));
      coefficients[2][piece] = static_cast<float>(bend);
    }
  }

  float coefficients[3][kPieces];  // by power
};

}  // namespace

Product::Broadcast pair_left(Product::Broadcast a, int rows, int depth, std::uint32_t* to) {
  if (a.depth_stride != 1) {
    pair_rows({a.data, a.depth_stride}, depth, rows, to);
    return {as_lanes(to), 1, pair_stride(rows)};
  }
  pair_columns({a.data, a.row_stride}, rows, depth, to);
  return {as_lanes(to), pair_stride(divide_up(depth, 2)), 1};
}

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

SHOAL_BF16 void pair_transposed(Product::Rows<const float> from, int depth, int columns, std::uint32_t* to) {
  const std::ptrdiff_t stride = pair_stride(columns);
  for (int column = 0; column < columns; column += kWidth) {
    const std::ptrdiff_t upper = column + kLanes < columns ? kLanes * from.stride : 0;
    for (int k = 0; k < depth; k += kWidth) {
      const __mmask16 inside = (1 << std::min(depth - k, kWidth)) - 1;
      __m512i pairs[kLanes];
      SHOAL_UNROLL
      for (int i = 0; i < kLanes; ++i) {
        const float* row = from.data + (column + i) * from.stride + k;
        pairs[i] = round_both(_mm512_maskz_loadu_ps(inside, row), _mm512_maskz_loadu_ps(inside, row + upper));
      }
      transpose_halves(pairs);
      SHOAL_UNROLL
      for (int i = 0; i < kLanes; ++i) {
        if (k + 2 * i < depth) _mm512_storeu_si512(to + (k / 2 + i) * stride + column, pairs[i]);
      }
    }
  }
}

SHOAL_BF16 void rough_tanh(float* values, int count) {
  static const TanhPieces pieces;
  __m512 tables[3][2];
  std::memcpy(tables, pieces.coefficients, sizeof tables);
  for (int i = 0; i < count; i += kWidth) {
    const __m512 x = _mm512_loadu_ps(values + i), reach = _mm512_set1_ps(TanhPieces::kReach);
    const __m512 size = reach < _mm512_abs_ps(x) ? reach : _mm512_abs_ps(x);  // a NaN stays one
    // Adding 2^23 leaves the nearest whole number in the last bits.
    const __m512i piece =
        _mm512_castps_si512(_mm512_fmadd_ps(size, _mm512_set1_ps(TanhPieces::kPerUnit), _mm512_set1_ps(0x1p23f)));
    __m512 y = _mm512_permutex2var_ps(tables[2][0], piece, tables[2][1]);
    y = _mm512_fmadd_ps(y, size, _mm512_permutex2var_ps(tables[1][0], piece, tables[1][1]));
    y = _mm512_fmadd_ps(y, size, _mm512_permutex2var_ps(tables[0][0], piece, tables[0][1]));
    _mm512_storeu_si512(values + i, _mm512_castps_si512(y) | (_mm512_castps_si512(x) & _mm512_set1_epi32(INT_MIN)));
  }
}

void multiply_rounded(const Product& p, const PairedFactors& paired) {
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
      if (paired.b != nullptr) {
        part.b = {as_lanes(paired.b + paired_size(k, p.columns) + column), pair_stride(p.columns)};
      } else {
        std::uint32_t* pairs = right.reserve(paired_size(depth, part.columns));
        pair_rows({p.b.data + k * p.b.stride + column, p.b.stride}, depth, part.columns, pairs);
        part.b = {as_lanes(pairs), pair_stride(part.columns)};
      }
      for (int row = 0; row < p.rows; row += kMostRows) {
        part.rows = std::min(kMostRows, p.rows - row);
        const auto block_of = [&](Product::Broadcast whole, int first_term) {
          whole.data += row * whole.row_stride + first_term * whole.depth_stride;
          return whole;
        };
        part.a = paired.a.data != nullptr
                     ? block_of(paired.a, k / 2)
                     : pair_left(block_of(p.a, k), part.rows, depth, left.reserve(paired_left_size(part.rows, depth)));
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
void pair_transposed(Product::Rows<const float>, int, int, std::uint32_t*) { std::abort(); }
Product::Broadcast pair_left(Product::Broadcast, int, int, std::uint32_t*) { std::abort(); }
void multiply_rounded(const Product&, const PairedFactors&) { std::abort(); }
void rough_tanh(float*, int) { std::abort(); }

}  // namespace shoal::kernels::cpu
#endif
