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
    if (threadIdx.x < kOut)
      biases[threadIdx.x] = threadIdx.x < layer.width() ? view.parameters[layer.biases + threadIdx.x] : 0;
  }

  /// Calls `use(row, sums)` with block `out` of the outputs of each block of samples.
  template <int kRows>
  __device__ void forward(const Operand (&inputs)[kRows][kInBlocks], int out, const auto& use) const {
    const auto* bias = reinterpret_cast<const float2*>(&biases[out * kSide + pair_column(0)]);
    Sums sums[kRows];
    repeat<kRows>([&](int row) { sums[row] = {{bias[0], bias[0], bias[4], bias[4]}}; });
    unrolled<kInBlocks>([&](auto in) {
      const Operand block = weights.template load<kRight, 0, in>(out, 0);
      repeat<kRows>([&](int row) { multiply_add(sums[row], inputs[row][in], block); });
    });
    repeat<kRows>([&](int row) { use(row, sums[row]); });
  }

  /// The same for block `in` of the gradient with respect to the inputs. It reads the first `used` blocks of `grad_y`.
  template <int kRows>
  __device__ void backward(const Operand (&grad_y)[kRows][kOutBlocks], int used, int in, const auto& use) const {
    Sums sums[kRows] = {};
    unrolled<kOutBlocks>([&](auto out) {
      if (out > 0 && out >= used) return;
      const Operand block = weights.template load_transposed<kRight, out>(0, in);
      repeat<kRows>([&](int row) { multiply_add(sums[row], grad_y[row][out], block); });
    });
    repeat<kRows>([&](int row) { use(row, sums[row]); });
  }

  SharedMatrix<kOut, kIn> weights;
  float biases[kOut];
};

template <class Size>
struct SharedMlp {
  static constexpr int kOutBlocks = kFusedOutputs / kSide;
  using Inputs = Operand[Size::kRowBlocks][Size::kIn / kSide];
  using Hidden = Operand[Size::kRowBlocks][Size::kHiddenBlocks];

  /// The whole block calls this, and then `finish_copies` before it uses the weights.
  __device__ void start_copy(const MlpView& view) {
    first.start_copy(view, view.first);
    second.start_copy(view, view.second);
    last.start_copy(view, view.last);
  }

  __device__ void run_hidden_layers(const Inputs& inputs, FastActivation activation, Hidden& lower,
                                    Hidden& upper) const {
    with_pair_function(activation, [&](auto function) {
      const auto run = [&](const auto& layer, const auto& x, Hidden& y) {
        repeat<Size::kHiddenBlocks>([&](int out) {
          layer.forward(x, out, [&](int row, const Sums& sums) { y[row][out] = activated(function, sums); });
        });
      };
      run(first, inputs, lower);
      run(second, lower, upper);
    });
  }

  /// The stage takes the samples from its block `first_row` on.
  __device__ void run_last_layer(const Hidden& features, const auto& stage, int first_row = 0) const {
    repeat<kOutBlocks>([&](int out) {
      if (out > 0 && out * kSide >= stage.width) return;
      last.forward(features, out, [&](int row, const Sums& sums) { stage.store(first_row + row, out, sums); });
    });
  }

  SharedLayer<Size::kIn, Size::kWidth> first;
  SharedLayer<Size::kWidth, Size::kWidth> second;
  SharedLayer<Size::kWidth, kFusedOutputs> last;
};

}  // namespace shoal::kernels::cuda
