// What the kernels for an MLP of two hidden layers have in common, whatever its width.
#pragma once

#include "kernels/device/cuda/tensor_core.cuh"
#include "kernels/nn/categorical.h"
#include "kernels/nn/network.h"

namespace shoal::kernels::cuda {

/// Whether the net has two dense layers, with one of the activations below.
inline bool is_plain_mlp(const Net& net) {
  return net.is_mlp() && net.layers.size() == 2 && as_fast(net.layers[0].activation) &&
         net.layers[1].activation == net.layers[0].activation;
}

/// Where one net's layers lie in the parameters.
struct MlpView {
  /// The parameters must be kept rounded.
  static MlpView of(const Net& net, const Parameters& parameters) {
    return {.parameters = parameters.values,
            .rounded = reinterpret_cast<const Bf16*>(parameters.rounded.data()),
            .first = net.layers[0].linears[0],
            .second = net.layers[1].linears[0],
            .last = net.head,
            .activation = *as_fast(net.layers[0].activation)};
  }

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

/// Which of a block's 16 columns a lane's pair starts at: those that the instructions give it, or four in a row.
enum class ColumnOrder { kPlain, kByLane };

template <ColumnOrder kOrder>
__device__ __forceinline__ int column_of(int pair) {
  return kOrder == ColumnOrder::kPlain ? pair_column(pair) : lane_index() % 4 * 4 + pair / 2 * 2;
}

/// One warp's outputs in shared memory, as [output][sample], for the code that takes a sample per thread.
template <int kSamples, ColumnOrder kOrder = ColumnOrder::kPlain>
struct OutputStage {
  static constexpr int kStride = kSamples + 2;  // spreads a block's pairs over the banks

  __host__ __device__ static constexpr int bytes(int width) { return width * kStride * sizeof(float); }

  __device__ Outputs<float, kStride> of_lane() const { return {values + lane_index()}; }

  __device__ void store(int block_row, int block_column, const Sums& sums) const {
#pragma unroll
    for (int pair = 0; pair < kPairs; ++pair) {
      const int column = block_column * kSide + column_of<kOrder>(pair);
      float* to = values + column * kStride + block_row * kSide + pair_row(pair);
      if (column < width) to[0] = sums.pairs[pair].x;
      if (column + 1 < width) to[kStride] = sums.pairs[pair].y;
    }
  }

  /// Padding columns read as 0.
  __device__ Operand load(int block_row, int block_column) const {
    Operand block;
#pragma unroll
    for (int pair = 0; pair < kPairs; ++pair) {
      const int column = block_column * kSide + column_of<kOrder>(pair);
      const float* from = values + column * kStride + block_row * kSide + pair_row(pair);
      block.pairs[pair] = round_pair({column < width ? from[0] : 0, column + 1 < width ? from[kStride] : 0});
    }
    return block;
  }

  float* values;
  int width;
};

/// Replaces the outputs of `net` by the loss's gradient, or by zeros for a sample whose index is -1.
template <int kStride, class Record>
__device__ __forceinline__ void differentiate_sample(const auto& loss, int net, const OneSample<Record>& sample,
                                                     Outputs<float, kStride> outputs, int width,
                                                     LossSums<float>& terms) {
  if (sample.index < 0) {
#pragma unroll 1
    for (int k = 0; k < width; ++k) outputs[k] = 0;
  } else if (net == kCritic) {
    outputs[0] = loss.critic(outputs[0], sample, terms);
  } else {
    apply_mask(outputs, sample.experience.heads, sample.experience.mask(sample.index));
    loss.actor(outputs, sample, terms);
  }
}

/// The totals over a warp, in its first lane.
__device__ __forceinline__ LossSums<float> sum_over_warp(LossSums<float> sums) {
#pragma unroll
  for (float& term : sums.terms) {
    for (int gap = kWarp / 2; gap > 0; gap /= 2) term += __shfl_down_sync(kAllLanes, term, gap);
  }
  return sums;
}

template <class Layout>
__device__ Layout& dynamic_shared(int first_byte = 0) {
  extern __shared__ uint4 shared_memory[];
  return *reinterpret_cast<Layout*>(reinterpret_cast<char*>(shared_memory) + first_byte);
}

}  // namespace shoal::kernels::cuda
