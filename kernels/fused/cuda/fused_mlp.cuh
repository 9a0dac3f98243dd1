// An MLP of two hidden layers that lives in shared memory, padded with zeros to fixed sizes. A warp takes one or two
// blocks of 16 samples through it. Shared memory's bandwidth is the limit, and two blocks share each load of weights.
#pragma once

#include "kernels/fused/cuda/mlp_parts.cuh"

namespace shoal::kernels::cuda {

inline constexpr int kFusedOutputs = 32;
inline constexpr int kTileSamples = 128;  // samples that a block of the gradient kernel takes at a time

/// The most inputs, and the widest hidden layer, that a set of kernels takes.
template <int kMostInputs, int kMostWidth>
struct FusedSize {
  static constexpr int kIn = kMostInputs;
  static constexpr int kWidth = kMostWidth;
  static constexpr int kHiddenBlocks = kWidth / kSide;
  static constexpr bool kIsWide = kWidth > 64;
  static constexpr int kRowBlocks = kIsWide ? 1 : 2;  // of 16 samples, whose activations a warp has registers for
  /// With room for actor and critic, a block reads a sample once for both. Otherwise blockIdx.y is its net.
  static constexpr int kNets = kIn <= 64 && kWidth <= 64 ? 2 : 1;
};

/// Calls `visit(size)` for each size that the kernels are compiled for, the cheapest first.
void for_each_fused_size(auto visit) {
  visit(FusedSize<32, 64>{});
  visit(FusedSize<64, 64>{});
  visit(FusedSize<96, 64>{});
  visit(FusedSize<128, 64>{});
  visit(FusedSize<32, 128>{});
  visit(FusedSize<64, 128>{});
  visit(FusedSize<128, 128>{});
}

template <int kIn, int kOut>
struct SharedLayer {
  static constexpr int kInBlocks = kIn / kSide;
  static constexpr int kOutBlocks = kOut / kSide;

  /// The whole block must call this.
  __device__ void start_copy(const MlpView& view, const Linear& layer) {
    weights.start_copy(view.rounded + layer.weights, layer.outputs, layer.stride() / kRowPadding);
    if (threadIdx.x >= kOut) return;
    const float bias = threadIdx.x < layer.width() ? view.parameters[layer.biases + threadIdx.x] : 0;
    biases[threadIdx.x] = round_pair({bias, bias - __bfloat162float(__float2bfloat16(bias))});
  }

  /// Starts the sums of each block of samples, with `sums_of(row)`. A product with ones spreads the biases over their
  /// registers in a third of the instructions that moves would take.
  template <int kRows>
  __device__ void start_from_biases(int out, const auto& sums_of) const {
    // All four pairs of a column hold its bias. The upper and lower rows select different pairs, or ptxas would merge
    // their registers.
    const uint2 ones{lane_index() % 4 == 0 ? kPairOfOnes : 0, lane_index() % 4 == 1 ? kPairOfOnes : 0};
    repeat<2>([&](int half) {
      const std::uint32_t parts = biases[out * kSide + half * 8 + lane_index() / 4];
      repeat<kRows>([&](int row) {
        multiply_quarters(sums_of(row).pairs[2 * half], sums_of(row).pairs[2 * half + 1], ones, parts);
      });
    });
  }

  /// Calls `use(sums)` with block `out` of the outputs, for each block of samples.
  template <int kRows>
  __device__ void forward(const Operand (&inputs)[kRows][kInBlocks], int out, const auto& use) const {
    Sums sums[kRows];
    start_from_biases<kRows>(out, [&](int row) -> Sums& { return sums[row]; });
    unrolled<kInBlocks>([&](auto in) {
      const Operand block = weights.template load<kRight, 0, in>(out, 0);
      repeat<kRows>([&](int row) { multiply_add(sums[row], inputs[row][in], block); });
    });
    use(sums);
  }

  /// Calls `use(sums)` with all of the outputs, as [row][out]. It takes one block of the inputs at a time,
  /// from `load(row, in)`, so that their number costs no registers.
  template <int kRows>
  __device__ void forward_by_inputs(const auto& load, const auto& use) const {
    Sums sums[kRows][kOutBlocks];
    repeat<kOutBlocks>(
        [&](int out) { start_from_biases<kRows>(out, [&](int row) -> Sums& { return sums[row][out]; }); });
#pragma unroll(kInBlocks > 4 ? 1 : kInBlocks)
    for (int in = 0; in < kInBlocks; ++in) {
      Operand x[kRows];
      repeat<kRows>([&](int row) { x[row] = load(row, in); });
      unrolled<kOutBlocks>([&](auto out) {
        const Operand block = weights.template load<kRight, out, 0>(0, in);
        repeat<kRows>([&](int row) { multiply_add(sums[row][out], x[row], block); });
      });
    }
    use(sums);
  }

  /// As `forward`, for block `in` of the gradient with respect to the inputs. It reads the first `used` blocks of
  /// `grad_y`.
  template <int kRows>
  __device__ void backward(const Operand (&grad_y)[kRows][kOutBlocks], int used, int in, const auto& use) const {
    Sums sums[kRows] = {};
    unrolled<kOutBlocks>([&](auto out) {
      if (out > 0 && out >= used) return;
      const Operand block = weights.template load_transposed<kRight, out>(0, in);
      repeat<kRows>([&](int row) { multiply_add(sums[row], grad_y[row][out], block); });
    });
    use(sums);
  }

  SharedMatrix<kOut, kIn> weights;
  std::uint32_t biases[kOut];  // each as the sum of a pair of bf16
};

template <class Size>
struct SharedMlp {
  static constexpr int kRows = Size::kRowBlocks, kOutBlocks = kFusedOutputs / kSide;
  using Hidden = Operand[kRows][Size::kHiddenBlocks];

  /// The whole block calls this, and then `finish_copies` before it uses the weights.
  __device__ void start_copy(const MlpView& view) {
    first.start_copy(view, view.first);
    second.start_copy(view, view.second);
    last.start_copy(view, view.last);
  }

  /// `load(row, in)` gives a block of the inputs.
  __device__ void run_hidden_layers(const auto& load, FastActivation activation, Hidden& lower, Hidden& upper) const {
    first.template forward_by_inputs<kRows>(load, [&](const auto& sums) {
      with_pair_function(activation, [&](auto function) {
        repeat<kRows * Size::kHiddenBlocks>(
            [&](int i) { lower[i % kRows][i / kRows] = activated(function, sums[i % kRows][i / kRows]); });
      });
    });
    repeat<Size::kHiddenBlocks>([&](int out) {
      second.forward(lower, out, [&](const auto& sums) {
        with_pair_function(activation, [&](auto function) {
          repeat<kRows>([&](int row) { upper[row][out] = activated(function, sums[row]); });
        });
      });
    });
  }

  /// The stage takes the samples from its block `first_row` on.
  __device__ void run_last_layer(const Hidden& features, const auto& stage, int first_row = 0) const {
    repeat<kOutBlocks>([&](int out) {
      if (out > 0 && out * kSide >= stage.width) return;
      last.forward(features, out, [&](const auto& sums) {
        repeat<kRows>([&](int row) { stage.store(first_row + row, out, sums[row]); });
      });
    });
  }

  SharedLayer<Size::kIn, Size::kWidth> first;
  SharedLayer<Size::kWidth, Size::kWidth> second;
  SharedLayer<Size::kWidth, kFusedOutputs> last;
};

}  // namespace shoal::kernels::cuda
