#include "kernels/device/cpu/matmul.h"

#include "kernels/device/cpu/bf16.h"
#include "support/fixtures.h"

namespace shoal::test {
namespace {

using kernels::cpu::Product;

/// Large enough to be cut into blocks, with a remainder along every axis.
TEST(CpuProduct, OfLargeMatricesMatchesThePlainSum) {
  Dice dice(2);
  for (int trial = 0; trial < 8; ++trial) {
    const int rows = 130 + dice.below(300), columns = 128 + 8 * dice.below(20), depth = 257 + dice.below(300);
    const bool is_transposed = trial % 2 == 1, accumulates = trial % 4 > 1;
    const std::vector<float> a = dice.reals(std::size_t{1} * rows * depth, -1, 1);
    const std::vector<float> b = dice.reals(std::size_t{1} * depth * columns, -1, 1);
    std::vector<float> c(std::size_t{1} * rows * columns, 3);
    const Product::Broadcast left{a.data(), is_transposed ? 1 : depth, is_transposed ? rows : 1};
    kernels::cpu::multiply({rows,
                            columns,
                            depth,
                            left,
                            {b.data(), columns},
                            {c.data(), columns},
                            accumulates ? Product::kAccumulate : Product::kZero});
    for (int row = 0; row < rows; ++row) {
      for (const int column : {dice.below(columns), dice.below(columns), columns - 1}) {
        double sum = accumulates ? 3 : 0;
        for (int k = 0; k < depth; ++k)
          sum += a[row * left.row_stride + k * left.depth_stride] * b[k * columns + column];
        ASSERT_NEAR(c[row * columns + column], sum, 1e-3) << rows << " x " << columns << " x " << depth;
      }
    }
  }
}

/// The plain sum takes factors that are rounded already, so only the order of the additions differs.
TEST(CpuProduct, InBf16IsTheSumOverRoundedFactors) {
  if (!kernels::cpu::has_quick_bf16()) GTEST_SKIP() << "this processor has no quick bf16";
  const auto rounded = [](float value) {
    int exponent = 0;
    const double mantissa = std::frexp(value, &exponent);
    return std::ldexp(std::nearbyint(mantissa * 256), exponent - 8);
  };
  Dice dice(3);
  for (int trial = 0; trial < 48; ++trial) {
    const int scale = trial < 40 ? 1 : 12;  // the last ones are cut into blocks
    const int rows = 1 + dice.below(40 * scale), columns = 8 + 8 * dice.below(12 * scale),
              depth = 1 + dice.below(70 * scale);
    const bool is_transposed = trial % 2 == 1, accumulates = trial % 4 > 1, is_paired = trial % 8 > 3;
    const std::vector<float> a = dice.reals(std::size_t{1} * rows * depth, -1, 1);
    const std::vector<float> b = dice.reals(std::size_t{1} * depth * columns, -1, 1);
    std::vector<float> c(std::size_t{1} * rows * columns, 3);
    const Product::Broadcast left{a.data(), is_transposed ? 1 : depth, is_transposed ? rows : 1};
    const Product product{rows,
                          columns,
                          depth,
                          left,
                          {b.data(), columns},
                          {c.data(), columns},
                          accumulates ? Product::kAccumulate : Product::kZero};
    std::vector<std::uint32_t> pairs(kernels::cpu::paired_size(depth, columns));
    std::vector<std::uint32_t> left_pairs(kernels::cpu::paired_left_size(rows, depth));
    kernels::cpu::PairedFactors paired{.b = is_paired ? pairs.data() : nullptr};
    if (trial % 3 == 0) paired.a = kernels::cpu::pair_left(left, rows, depth, left_pairs.data());
    if (trial % 5 < 2) {
      kernels::cpu::pair_rows(product.b, depth, columns, pairs.data());
    } else {
      std::vector<float> transposed(b.size());
      for (int i = 0; i < depth * columns; ++i) transposed[i % columns * depth + i / columns] = b[i];
      kernels::cpu::pair_transposed({transposed.data(), depth}, depth, columns, pairs.data());
    }
    kernels::cpu::multiply_rounded(product, paired);
    for (int row = 0; row < rows; ++row) {
      for (const int column : {dice.below(columns), columns - 1}) {
        double sum = accumulates ? 3 : 0;
        for (int k = 0; k < depth; ++k)
          sum += rounded(a[row * left.row_stride + k * left.depth_stride]) * rounded(b[k * columns + column]);
        ASSERT_NEAR(c[row * columns + column], sum, 1e-4) << rows << " x " << columns << " x " << depth;
      }
    }
  }
}

TEST(RoughTanh, IsCloseEverywhereAndKeepsZeroAndNaN) {
  if (!kernels::cpu::has_quick_bf16()) GTEST_SKIP() << "this processor has no quick bf16";
  std::vector<float> inputs = Dice(4).reals(16'000, -7, 7);
  std::ranges::copy(std::array{NAN, 0.f, 1e-6f, kInfinity, -1e30f}, inputs.begin());
  std::vector<float> outputs = inputs;
  kernels::cpu::rough_tanh(outputs.data(), static_cast<int>(outputs.size()));
  EXPECT_TRUE(std::isnan(outputs[0]));
  for (std::size_t i = 1; i < inputs.size(); ++i)
    ASSERT_NEAR(outputs[i], std::tanh(inputs[i]), std::min(1e-4, 2e-3 * std::abs(inputs[i]))) << inputs[i];
}

}  // namespace
}  // namespace shoal::test
