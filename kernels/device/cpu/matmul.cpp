#include "kernels/device/cpu/matmul.h"

#include "kernels/device/cpu/rational_tanh.h"
#include "kernels/device/cpu/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/device/cpu/matmul.cpp"
#include <hwy/foreach_target.h>  // compiles this file again for each instruction set
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace shoal::kernels::cpu::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using Full = hn::CappedTag<float, 16>;
using Narrow = hn::CappedTag<float, kRowPadding>;

// AVX-512 and NEON have 32 vector registers and the others 16, of which the accumulators take three quarters.
constexpr int kAccumulators = HWY_ARCH_ARM_A64 || HWY_MAX_BYTES >= 64 ? 24 : 12;

struct Floats {
  template <class V>
  static HWY_INLINE V multiply_add(V a, V b, V sum) {
    return hn::MulAdd(a, b, sum);
  }
};

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
/// Highway has no such operation, and its targets do not let the compiler use the intrinsic.
struct PairsOfBf16 {
  template <class V>
  static HWY_INLINE V multiply_add(V a, V b, V sum) {
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
    return sum;
  }
};
#endif

template <class Lanes, int kRows, int kVectors, class D>
HWY_INLINE void multiply_block(D d, const Product& p, int row, int column) {
  const std::ptrdiff_t lanes = hn::Lanes(d);
  float* c = p.c.data + row * p.c.stride + column;
  hn::Vec<D> sums[kRows][kVectors];
  SHOAL_UNROLL
  for (int r = 0; r < kRows; ++r) {
    SHOAL_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      sums[r][v] = p.start == Product::kRowBias ? hn::Set(d, p.row_bias[row + r]) : hn::Zero(d);
    }
  }
  const float* a = p.a.data + row * p.a.row_stride;
  const float* b = p.b.data + column;
  for (int k = 0; k < p.depth; ++k, a += p.a.depth_stride, b += p.b.stride) {
    hn::Vec<D> right[kVectors];
    SHOAL_UNROLL
    for (int v = 0; v < kVectors; ++v) right[v] = hn::LoadU(d, b + v * lanes);
    SHOAL_UNROLL
    for (int r = 0; r < kRows; ++r) {
      const auto left = hn::Set(d, a[r * p.a.row_stride]);
      SHOAL_UNROLL
      for (int v = 0; v < kVectors; ++v) sums[r][v] = Lanes::multiply_add(left, right[v], sums[r][v]);
    }
  }
  const auto store = [&](const auto& finish) HWY_ATTR {
    SHOAL_UNROLL
    for (int r = 0; r < kRows; ++r) {
      SHOAL_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        float* to = c + r * p.c.stride + v * lanes;
        hn::StoreU(finish(sums[r][v], hn::LoadU(d, to)), d, to);
      }
    }
  };
  if (p.start == Product::kAccumulate)
    return store([](auto sum, auto before) HWY_ATTR { return hn::Add(sum, before); });
  if (!p.chain) return store([](auto sum, auto) HWY_ATTR { return sum; });
  if (*p.chain == FastActivation::kTanh) {
    return store([](auto sum, auto output) HWY_ATTR { return hn::NegMulAdd(hn::Mul(sum, output), output, sum); });
  }
  store([d](auto sum, auto output) HWY_ATTR { return hn::IfThenElseZero(hn::Gt(output, hn::Zero(d)), sum); });
}

/// A strip of `kVectors` vectors, from `row` down: blocks of `kRows`, then ever smaller ones.
template <class Lanes, int kRows, int kVectors, class D>
HWY_INLINE void multiply_strip(D d, const Product& p, int row, int column) {
  for (; row + kRows <= p.rows; row += kRows) multiply_block<Lanes, kRows, kVectors>(d, p, row, column);
  if constexpr (kRows > 1) multiply_strip<Lanes, kRows == 6 ? 4 : kRows / 2, kVectors>(d, p, row, column);
}

template <class Lanes>
void multiply_strips(const Product& shared) {
  const Product p = shared;  // a copy that the stores cannot alias
  const Full d;
  const int lanes = static_cast<int>(hn::Lanes(d));
  int column = 0;
  if constexpr (kAccumulators == 24) {
    // Eight rows would leave a block of two, which has too few sums to hide the instruction's latency.
    for (; column < p.columns && p.columns % (4 * lanes) == 0 && p.rows != 8; column += 4 * lanes)
      multiply_strip<Lanes, 6, 4>(d, p, 0, column);
  }
  // A remainder of four vectors is split 2 + 2 and not 3 + 1, since a strip of one vector is bound by its loads.
  for (; p.columns - column >= 3 * lanes && p.columns - column != 4 * lanes; column += 3 * lanes) {
    multiply_strip<Lanes, kAccumulators / 3, 3>(d, p, 0, column);
  }
  for (; p.columns - column >= 2 * lanes; column += 2 * lanes) {
    multiply_strip<Lanes, kAccumulators == 12 ? 6 : 8, 2>(d, p, 0, column);
  }
  for (; p.columns - column >= lanes; column += lanes) multiply_strip<Lanes, 8, 1>(d, p, 0, column);
  if constexpr (hn::MaxLanes(d) > kRowPadding) {
    if (column < p.columns) multiply_strip<Lanes, 8, 1>(Narrow(), p, 0, column);
  }
}

void multiply_kernel(const Product& product) { multiply_strips<Floats>(product); }

void multiply_pairs_kernel([[maybe_unused]] const Product& product) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  multiply_strips<PairsOfBf16>(product);
#else
  std::abort();
#endif
}

/// RationalTanh, with fused multiply-adds.
template <class D, class V>
HWY_INLINE V tanh_of(D d, V unbounded) {
  const V x = hn::Min(hn::Set(d, RationalTanh::kReach), hn::Max(hn::Set(d, -RationalTanh::kReach), unbounded));
  const V u = hn::Mul(x, x);
  const auto cubic = [&](const float* c) HWY_ATTR {
    return hn::MulAdd(u, hn::MulAdd(u, hn::MulAdd(u, hn::Set(d, c[3]), hn::Set(d, c[2])), hn::Set(d, c[1])),
                      hn::Set(d, c[0]));
  };
  const V p = hn::Mul(x, cubic(RationalTanh::kP)), q = cubic(RationalTanh::kQ);
  if constexpr (hn::MaxLanes(d) < 16) return hn::Div(p, q);
  // AVX-512's divider is slower than all the rest together, and its reciprocal estimate needs only one Newton step.
  const V reciprocal = hn::ApproximateReciprocal(q);
  const V rough = hn::Mul(p, reciprocal);
  return hn::MulAdd(hn::NegMulAdd(rough, q, p), reciprocal, rough);
}

template <class D>
HWY_INLINE void activate_vectors(D d, FastActivation activation, float* values, const float* end) {
  for (; values < end; values += hn::Lanes(d)) {
    const auto x = hn::LoadU(d, values);
    hn::StoreU(activation == FastActivation::kTanh ? tanh_of(d, x) : hn::Max(hn::Zero(d), x), d, values);
  }
}

/// The columns that `multiply_kernel` takes at once.
int strip_columns() { return (kAccumulators == 24 ? 4 : 3) * static_cast<int>(hn::Lanes(Full())); }

void activate_kernel(FastActivation activation, float* values, int count) {
  float* rest = values + (count - count % 16);
  activate_vectors(Full(), activation, values, rest);
  activate_vectors(Narrow(), activation, rest, values + count);
}

void dot_rows_kernel(const float* a, int a_rows, const float* b, int b_rows, float* parts, bool accumulate) {
  const Full d;
  constexpr std::ptrdiff_t kStep = hn::MaxLanes(d);
  for (std::ptrdiff_t j = 0; j < b_rows; ++j) {
    hn::Vec<Full> right[kTileSamples / kStep];
    for (int v = 0; v < kTileSamples / kStep; ++v) right[v] = hn::LoadU(d, b + j * kTileSamples + v * kStep);
    for (std::ptrdiff_t i = 0; i < a_rows; ++i) {
      float* to = parts + (j * a_rows + i) * kDotParts;
      auto sum = accumulate ? hn::LoadU(d, to) : hn::Zero(d);
      SHOAL_UNROLL
      for (int v = 0; v < kTileSamples / kStep; ++v)
        sum = hn::MulAdd(hn::LoadU(d, a + i * kTileSamples + v * kStep), right[v], sum);
      hn::StoreU(sum, d, to);
    }
  }
}

}  // namespace shoal::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shoal::kernels::cpu {

HWY_EXPORT(multiply_kernel);
HWY_EXPORT(multiply_pairs_kernel);
HWY_EXPORT(activate_kernel);
HWY_EXPORT(dot_rows_kernel);
HWY_EXPORT(strip_columns);

namespace {

/// Rows that lie kilobytes apart share a few sets of the caches. So a large product copies a block of `a`, which stays
/// in the second level, and then each strip of `b`, which stays in the first.
class PackedProduct {
 public:
  void multiply(const Product& p) {
    const int strip = HWY_DYNAMIC_DISPATCH(strip_columns)();
    const int row_blocks = divide_up(p.rows, kMostRows), most_depth = std::min(kMostDepth, kStripValues / strip);
    const int block_rows =
        round_up(divide_up(p.rows, row_blocks), 24);  // whole blocks of any kernel, and of a transpose
    for (int k = 0; k < p.depth; k += most_depth) {
      for (int row = 0; row < p.rows; row += block_rows) {
        Product part{.rows = std::min(block_rows, p.rows - row),
                     .columns = 0,
                     .depth = std::min(most_depth, p.depth - k),
                     .a = {a_, kStride, 1},
                     .b = {b_, strip},
                     .c = p.c,
                     .start = k == 0 ? p.start : Product::kAccumulate};
        pack_a(p.a.data + row * p.a.row_stride + k * p.a.depth_stride, p.a, part.rows, part.depth);
        for (int column = 0; column < p.columns; column += strip) {
          part.columns = std::min(strip, p.columns - column);
          part.c.data = p.c.data + row * p.c.stride + column;
          copy_rows(p.b.data + k * p.b.stride + column, p.b.stride, b_, strip, part.depth, part.columns);
          HWY_DYNAMIC_DISPATCH(multiply_kernel)(part);
        }
      }
    }
  }

 private:
  static constexpr int kMostRows = 192, kMostDepth = 256, kStride = kMostDepth + 16, kStripValues = 8192;

  /// `columns` is a multiple of kLanes.
  static void copy_rows(const float* from, std::ptrdiff_t from_stride, float* to, std::ptrdiff_t to_stride, int rows,
                        int columns) {
    detail::vectorized([=] {
      for (int row = 0; row < rows; ++row) {
        __builtin_prefetch(from + row * from_stride + columns + 16, 0, 2);  // for the next call
        for (int i = 0; i < columns; i += kLanes)
          store(to + row * to_stride + i, load<detail::FloatLanes>(from + row * from_stride + i));
      }
    });
  }

  void pack_a(const float* from, const Product::Broadcast& a, int rows, int depth) {
    const int whole_depth = depth / kLanes * kLanes;
    const int whole_rows = a.depth_stride == 1 ? rows : a.row_stride == 1 ? rows / kLanes * kLanes : 0;
    a.depth_stride == 1 ? copy_rows(from, a.row_stride, a_, kStride, rows, whole_depth)
                        : transpose(from, a.depth_stride, a_, kStride, whole_depth, whole_rows);
    for (std::ptrdiff_t row = 0; row < rows; ++row) {
      for (int k = row < whole_rows ? whole_depth : 0; k < depth; ++k)
        a_[row * kStride + k] = from[row * a.row_stride + k * a.depth_stride];
    }
  }

  alignas(64) float a_[kMostRows * kStride], b_[kStripValues];
};

bool is_large(const Product& p) {
  return p.rows >= 24 && p.depth >= 128 && p.columns >= 128 && std::int64_t{p.rows} * p.depth * p.columns >= 1 << 22 &&
         p.start != Product::kRowBias && !p.chain;
}

/// AVX-512's kernel loads little enough to be fed from the second level, unless rows far apart crowd its sets.
bool repays_packing(const Product& p) {
  constexpr int kWideStrip = 64, kNearStride = 512;
  return HWY_DYNAMIC_DISPATCH(strip_columns)() < kWideStrip || std::max(p.a.depth_stride, p.b.stride) > kNearStride;
}

void multiply_in_blocks(const Product& p, int most_rows, int most_depth) {
  for (int k = 0; k < p.depth; k += most_depth) {
    for (int row = 0; row < p.rows; row += most_rows) {
      Product part = p;
      part.rows = std::min(most_rows, p.rows - row);
      part.depth = std::min(most_depth, p.depth - k);
      part.a.data += row * p.a.row_stride + k * p.a.depth_stride;
      part.b.data += k * p.b.stride;
      part.c.data += row * p.c.stride;
      if (k > 0) part.start = Product::kAccumulate;
      HWY_DYNAMIC_DISPATCH(multiply_kernel)(part);
    }
  }
}

}  // namespace

void multiply(const Product& product) {
  if (is_large(product)) {
    if (!repays_packing(product)) return multiply_in_blocks(product, 192, 128);
    thread_local const auto packed = std::make_unique<PackedProduct>();
    return packed->multiply(product);
  }
  // A sum over many samples goes in runs, since every block of outputs reads them again, and they must stay cached.
  constexpr int kRun = 32;
  if (product.start == Product::kAccumulate && product.depth > 2 * kRun)
    return multiply_in_blocks(product, product.rows, kRun);
  HWY_DYNAMIC_DISPATCH(multiply_kernel)(product);
}

void multiply_pairs(const Product& product) { HWY_DYNAMIC_DISPATCH(multiply_pairs_kernel)(product); }

void activate(FastActivation activation, float* values, int count) {
  HWY_DYNAMIC_DISPATCH(activate_kernel)(activation, values, count);
}

void dot_rows(const float* a, int a_rows, const float* b, int b_rows, float* parts, bool accumulate) {
  HWY_DYNAMIC_DISPATCH(dot_rows_kernel)(a, a_rows, b, b_rows, parts, accumulate);
}

}  // namespace shoal::kernels::cpu
#endif
