// An MLP of two hidden layers that lives in shared memory, padded with zeros to fixed sizes. A warp takes 16 samples
// through it.
#pragma once

#include "common/network_shape.h"
#include "cuda/rough_tanh.cuh"
#include "cuda/tensor_core.cuh"

namespace shoal::kernels::cuda {

inline constexpr int kFusedWidth = 64;
inline constexpr int kHiddenBlocks = kFusedWidth / kSide;

/// Where one net's layers lie in the parameters.
struct MlpView {
  const float* parameters;
  const Bf16* rounded;
  Layer first, second, last;
  Activation activation;
};

template <int kIn, int kOut>
struct SharedLayer {
  static constexpr int kInBlocks = kIn / kSide;
  static constexpr int kOutBlocks = kOut / kSide;

  /// By the whole block.
  __device__ void load(const MlpView& view, const Layer& layer) {
    const auto* octets = reinterpret_cast<const uint4*>(view.rounded + layer.weights);
    const int row_octets = layer.stride() / kRowPadding;
    weights.fill([&](int row, int index) {
      return row < layer.outputs && index < row_octets ? octets[row * row_octets + index] : uint4{};
    });
    if (threadIdx.x < kOut)
      biases[threadIdx.x] = threadIdx.x < layer.width() ? view.parameters[layer.biases + threadIdx.x] : 0;
  }

  __device__ void forward(const Operand (&inputs)[kInBlocks], Sums (&outputs)[kOutBlocks]) const {
#pragma unroll
    for (int out = 0; out < kOutBlocks; ++out) {
      const auto* bias = reinterpret_cast<const float2*>(&biases[out * kSide + pair_column(0)]);
      outputs[out] = {{bias[0], bias[0], bias[4], bias[4]}};
#pragma unroll
      for (int in = 0; in < kInBlocks; ++in) multiply_add(outputs[out], inputs[in], weights.load(out, in));
    }
  }

  __device__ void forward(const Operand (&inputs)[kInBlocks], Activation activation,
                          Operand (&outputs)[kOutBlocks]) const {
    Sums sums[kOutBlocks];
    forward(inputs, sums);
    const auto apply = [&](auto function) {
#pragma unroll
      for (int i = 0; i < kOutBlocks * kPairs; ++i) {
        const float2 sum = sums[i / kPairs].pairs[i % kPairs];
        outputs[i / kPairs].pairs[i % kPairs] = round_pair({function(sum.x), function(sum.y)});
      }
    };
    if (activation == Activation::kTanh) {
      apply([](float x) { return rough_tanh(x); });
    } else {
      apply([](float x) { return fmaxf(x, 0); });
    }
  }

  /// Replaces the layer's activated inputs by the loss's derivatives by their sums.
  __device__ void backward(const Operand (&deltas)[kOutBlocks], Activation activation,
                           Operand (&inputs)[kInBlocks]) const {
    using Pair = __nv_bfloat162;
    Sums sums[kInBlocks] = {};
#pragma unroll
    for (int in = 0; in < kInBlocks; ++in) {
#pragma unroll
      for (int out = 0; out < kOutBlocks; ++out) multiply_add(sums[in], deltas[out], weights.load_transposed(out, in));
    }
    const auto apply = [&](auto slope) {
#pragma unroll
      for (int i = 0; i < kInBlocks * kPairs; ++i) {
        std::uint32_t& pair = inputs[i / kPairs].pairs[i % kPairs];
        const Pair delta = __float22bfloat162_rn(sums[i / kPairs].pairs[i % kPairs]);
        pair = detail::bit_cast<std::uint32_t>(__hmul2(delta, slope(detail::bit_cast<Pair>(pair))));
      }
    };
    // `activation_slope`, on two values at once.
    const Pair one = __float2bfloat162_rn(1);
    if (activation == Activation::kTanh) {
      apply([&](Pair output) { return __hfma2(__hneg2(output), output, one); });
    } else {
      apply([&](Pair output) { return __hmin2(__hmul2(output, __float2bfloat162_rn(0x1p126f)), one); });
    }
  }

  SharedMatrix<kOut, kIn> weights;
  float biases[kOut];
};

/// One warp's outputs, a row for each sample, for the code that takes a sample per thread.
template <int kRows, int kOut>
struct OutputStage {
  __device__ void store(int block_row, const Sums (&sums)[kOut / kSide]) {
#pragma unroll
    for (int i = 0; i < kOut / kSide * kPairs; ++i) {
      float* pair = &rows[block_row * kSide + pair_row(i % kPairs)][i / kPairs * kSide + pair_column(i % kPairs)];
      pair[0] = sums[i / kPairs].pairs[i % kPairs].x;
      pair[1] = sums[i / kPairs].pairs[i % kPairs].y;
    }
  }

  __device__ void load(Operand (&blocks)[kOut / kSide]) const {
#pragma unroll
    for (int i = 0; i < kOut / kSide * kPairs; ++i) {
      const float* pair = &rows[pair_row(i % kPairs)][i / kPairs * kSide + pair_column(i % kPairs)];
      blocks[i / kPairs].pairs[i % kPairs] = round_pair({pair[0], pair[1]});
    }
  }

  float rows[kRows][kOut + 1];  // an odd stride, so that threads walking their rows use different banks
};

struct HiddenOutputs {
  Operand first[kHiddenBlocks], second[kHiddenBlocks];
};

template <int kIn, int kOut>
struct SharedMlp {
  /// By the whole block, which must synchronise before using it.
  __device__ void load(const MlpView& view) {
    first.load(view, view.first);
    second.load(view, view.second);
    last.load(view, view.last);
  }

  /// Runs rows [16 block_row, 16 block_row + 16) of `inputs`.
  template <int kRows>
  __device__ void forward(const SharedMatrix<kRows, kIn>& inputs, int block_row, Activation activation,
                          HiddenOutputs& hidden, Sums (&outputs)[kOut / kSide]) const {
    Operand blocks[kIn / kSide];
#pragma unroll
    for (int block = 0; block < kIn / kSide; ++block) blocks[block] = inputs.load(block_row, block);
    first.forward(blocks, activation, hidden.first);
    second.forward(hidden.first, activation, hidden.second);
    last.forward(hidden.second, outputs);
  }

  SharedLayer<kIn, kFusedWidth> first;
  SharedLayer<kFusedWidth, kFusedWidth> second;
  SharedLayer<kFusedWidth, kOut> last;
};

template <class Layout>
__device__ Layout& dynamic_shared() {
  extern __shared__ uint4 shared_memory[];
  return *reinterpret_cast<Layout*>(shared_memory);
}

}  // namespace shoal::kernels::cuda
