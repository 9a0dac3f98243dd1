// An MLP of two hidden layers that lives in shared memory, padded with zeros to fixed sizes. A warp takes 16 samples
// through it.
#pragma once

#include "kernels/device/cuda/tensor_core.cuh"
#include "kernels/nn/architecture.h"

namespace shoal::kernels::cuda {

inline constexpr int kFusedOutputs = 32;
inline constexpr int kTileSamples = 128;  // samples that a block of the gradient kernel takes at a time

/// The most inputs, and the widest hidden layer, that a set of kernels takes.
template <int kMostInputs, int kMostWidth>
struct FusedSize {
  static constexpr int kIn = kMostInputs;
  static constexpr int kWidth = kMostWidth;
  static constexpr int kHiddenBlocks = kWidth / kSide;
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

/// Where one net's layers lie in the parameters.
struct MlpView {
  __device__ int output_blocks() const { return divide_up(last.width(), kSide); }

  const float* parameters;
  const Bf16* rounded;
  Linear first, second, last;
  FastActivation activation;
};

// Activations, on a pair of values. `chain` multiplies the gradient by the derivative at the given outputs.

struct PairTanh {
  __device__ static std::uint32_t of(float2 sums) {
    return round_pair({Tanh::approximate(sums.x), Tanh::approximate(sums.y)});
  }
  __device__ static std::uint32_t chain(float2 gradient, std::uint32_t outputs) {
    constexpr std::uint32_t kSigns = 0x80008000;
    return multiply_add_pairs(round_pair(gradient), multiply_add_pairs(outputs ^ kSigns, outputs, kPairOfOnes), 0);
  }
};

struct PairRelu {
  __device__ static std::uint32_t of(float2 sums) {
    std::uint32_t pair;
    asm("cvt.rn.relu.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(sums.y), "f"(sums.x));
    return pair;
  }
  __device__ static std::uint32_t chain(float2 gradient, std::uint32_t outputs) {
    constexpr std::uint32_t kHuge = 0x7e807e80;  // 2^126, which takes any positive output to 1 or more
    std::uint32_t slopes;
    asm("min.bf16x2 %0, %1, %2;" : "=r"(slopes) : "r"(multiply_add_pairs(outputs, kHuge, 0)), "r"(kPairOfOnes));
    return multiply_add_pairs(round_pair(gradient), slopes, 0);
  }
};

template <class Function>
__device__ __forceinline__ Operand activated(Function, const Sums& sums) {
  Operand block;
#pragma unroll
  for (int pair = 0; pair < kPairs; ++pair) block.pairs[pair] = Function::of(sums.pairs[pair]);
  return block;
}

template <class Function>
__device__ __forceinline__ Operand chained(Function, const Sums& gradient, Operand outputs) {
#pragma unroll
  for (int pair = 0; pair < kPairs; ++pair)
    outputs.pairs[pair] = Function::chain(gradient.pairs[pair], outputs.pairs[pair]);
  return outputs;
}

__device__ __forceinline__ void with_pair_function(FastActivation activation, const auto& work) {
  activation == FastActivation::kTanh ? work(PairTanh{}) : work(PairRelu{});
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

  /// One block of the outputs.
  __device__ Sums forward(const Operand (&inputs)[kInBlocks], int out) const {
    const auto* bias = reinterpret_cast<const float2*>(&biases[out * kSide + pair_column(0)]);
    Sums sums{{bias[0], bias[0], bias[4], bias[4]}};
    unrolled<kInBlocks>([&](auto in) { multiply_add(sums, inputs[in], weights.template load<kRight, 0, in>(out, 0)); });
    return sums;
  }

  /// One block of the gradient with respect to the inputs. Only the first `used` blocks of `grad_y` are read.
  __device__ Sums backward(const Operand (&grad_y)[kOutBlocks], int used, int in) const {
    Sums sums{};
    unrolled<kOutBlocks>([&](auto out) {
      if (out == 0 || out < used) multiply_add(sums, grad_y[out], weights.template load_transposed<kRight, out>(0, in));
    });
    return sums;
  }

  SharedMatrix<kOut, kIn> weights;
  float biases[kOut];
};

/// One warp's outputs, a row for each sample, for the code that takes a sample per thread.
template <int kRows>
struct OutputStage {
  __device__ void store(int block_row, int block_column, const Sums& sums) {
#pragma unroll
    for (int pair = 0; pair < kPairs; ++pair) {
      float* to = &rows[block_row * kSide + pair_row(pair)][block_column * kSide + pair_column(pair)];
      to[0] = sums.pairs[pair].x;
      to[1] = sums.pairs[pair].y;
    }
  }

  __device__ Operand load(int block_column) const {
    Operand block;
#pragma unroll
    for (int pair = 0; pair < kPairs; ++pair) {
      const float* from = &rows[pair_row(pair)][block_column * kSide + pair_column(pair)];
      block.pairs[pair] = round_pair({from[0], from[1]});
    }
    return block;
  }

  float rows[kRows][kFusedOutputs + 1];  // an odd stride, so that threads walking their rows use different banks
};

template <class Size>
struct HiddenOutputs {
  Operand first[Size::kHiddenBlocks], second[Size::kHiddenBlocks];
};

template <class Size, int kOut = kFusedOutputs>
struct SharedMlp {
  /// The whole block calls this, and then `finish_copies` before it uses the weights.
  __device__ void start_copy(const MlpView& view) {
    first.start_copy(view, view.first);
    second.start_copy(view, view.second);
    last.start_copy(view, view.last);
  }

  /// Takes rows [16 block_row, 16 block_row + 16) of `inputs` through the hidden layers.
  template <int kRows>
  __device__ void forward(const SharedMatrix<kRows, Size::kIn>& inputs, int block_row, FastActivation activation,
                          HiddenOutputs<Size>& hidden) const {
    Operand blocks[Size::kIn / kSide];
    inputs.load(block_row, blocks);
    with_pair_function(activation, [&](auto function) {
#pragma unroll
      for (int out = 0; out < Size::kHiddenBlocks; ++out)
        hidden.first[out] = activated(function, first.forward(blocks, out));
#pragma unroll
      for (int out = 0; out < Size::kHiddenBlocks; ++out)
        hidden.second[out] = activated(function, second.forward(hidden.first, out));
    });
  }

  SharedLayer<Size::kIn, Size::kWidth> first;
  SharedLayer<Size::kWidth, Size::kWidth> second;
  SharedLayer<Size::kWidth, kOut> last;
};

template <class Layout>
__device__ Layout& dynamic_shared() {
  extern __shared__ uint4 shared_memory[];
  return *reinterpret_cast<Layout*>(shared_memory);
}

}  // namespace shoal::kernels::cuda
