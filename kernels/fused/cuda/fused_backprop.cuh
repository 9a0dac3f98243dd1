// A block takes a tile of 128 samples through one net and back, 16 to a warp. A layer's weight gradient sums over all
// 128 samples, so the warps exchange activations and their gradients through shared memory. Each warp accumulates a
// part of the weight gradient, which it keeps in registers from tile to tile.
#pragma once

#include "kernels/fused/cuda/fused_mlp.cuh"
#include "kernels/nn/categorical.h"

namespace shoal::kernels::cuda {

inline constexpr int kGradientWarps = kTileSamples / kSide;

template <int kColumns>
using Tile = SharedMatrix<kTileSamples, kColumns>;

/// One warp's part of a layer's gradient: some neighbouring blocks of one row of blocks.
template <int kIn, int kOut>
class LayerGradient {
 public:
  /// Only the first `used` 16-column blocks of `grad_y` are read.
  template <int kWidth>
  __device__ void add(const Tile<kWidth>& grad_y, int used, const Tile<kIn>& inputs) {
    if (block_row() >= used) return;
    constexpr int kAtOnce = kPart > 4 ? 1 : kGradientWarps;  // a large part has no registers to spare for loading ahead
#pragma unroll 1
    for (int first = 0; first < kGradientWarps; first += kAtOnce) {
      unrolled<kAtOnce>([&]<int kSamples>(Constant<kSamples>) {
        const Operand delta = grad_y.template load_transposed<kLeft, kSamples>(first, block_row());
        unrolled<kPart>([&](auto block) {
          multiply_add(weights_[block], delta,
                       inputs.template load_transposed<kRight, kSamples, block>(first, first_column()));
        });
        multiply_add_half(biases_[0], biases_[1], delta, kPairOfOnes, kPairOfOnes);
      });
    }
  }

  __device__ void write(const Linear& layer, float* gradient) const {
#pragma unroll
    for (int pair = 0; pair < kPairs; ++pair) {
      const int row = block_row() * kSide + pair_row(pair);
      if (row >= layer.width()) continue;
#pragma unroll
      for (int block = 0; block < kPart; ++block) {
        const int column = (first_column() + block) * kSide + pair_column(pair);
        if (row >= layer.outputs || column >= layer.stride()) continue;
        // An actor's padding columns hold a central critic's further inputs.
        const float2 sums = weights_[block].pairs[pair];
        *reinterpret_cast<float2*>(gradient + layer.weights + row * layer.stride() + column) = {
            column < layer.inputs ? sums.x : 0, column + 1 < layer.inputs ? sums.y : 0};
      }
      if (first_column() == 0 && pair < 2 && pair_column(0) == 0) gradient[layer.biases + row] = biases_[pair].x;
    }
  }

 private:
  static constexpr int kColumns = kIn / kSide;
  static constexpr int kPart = divide_up(kColumns * kOut / kSide, kGradientWarps);
  static_assert(kColumns % kPart == 0);

  __device__ static int block_row() { return warp_index() * kPart / kColumns; }
  __device__ static int first_column() { return warp_index() * kPart % kColumns; }

  Sums weights_[kPart] = {};
  float2 biases_[2] = {};
};

template <class Size, bool kWide = (Size::kWidth > 64)>
struct SharedTiles {
  Tile<Size::kIn> inputs;
  Tile<Size::kWidth> activations, grad_y;
};

template <class Size>
struct SharedTiles<Size, true> {
  Tile<Size::kIn> inputs;
  Tile<Size::kWidth> first, second;  // each hidden layer's outputs, which their gradient replaces
  Tile<2 * kFusedOutputs> outputs;   // twice as wide, to hold the outputs in fp32
};

/// A net's gradient. The whole block calls `add_upper_layers`, and then `add_first_layer`. In the first 16 lanes of a
/// warp, `loss(outputs)` replaces a sample's outputs by their gradient.
template <class Size, int kOut = kFusedOutputs>
class MlpGradient {
 public:
  using Mlp = SharedMlp<Size, kOut>;

  /// A narrow net's activations stay in registers, from the forward pass to the backward one.
  __device__ void add_upper_layers(const Mlp& mlp, const MlpView& view, SharedTiles<Size, false>& tiles,
                                   const auto& loss) {
    const int warp = warp_index();
    const auto step_back = [&](const auto& layer, const auto& grad_y, int used, Hidden& outputs) {
      with_pair_function(view.activation, [&](auto function) {
#pragma unroll
        for (int in = 0; in < kHiddenBlocks; ++in)
          outputs[in] = chained(function, layer.backward(grad_y, used, in), outputs[in]);
      });
    };
    HiddenOutputs<Size> hidden;
    mlp.forward(tiles.inputs, warp, view.activation, hidden);
    Operand grad_outputs[kOutBlocks] = {};
    const int used = differentiate(mlp, view, hidden.second, tiles.activations, loss, grad_outputs);

    tiles.activations.store(warp, hidden.second);
    for_output_blocks(used, [&](int out) { tiles.grad_y.store(warp, out, grad_outputs[out]); });
    step_back(mlp.last, grad_outputs, used, hidden.second);
    add_together(last_, tiles.grad_y, used, tiles.activations);

    tiles.activations.store(warp, hidden.first);
    tiles.grad_y.store(warp, hidden.second);
    step_back(mlp.second, hidden.second, kHiddenBlocks, hidden.first);
    add_together(second_, tiles.grad_y, kHiddenBlocks, tiles.activations);
    tiles.grad_y.store(warp, hidden.first);
  }

  /// A wide net's gradient sums leave registers for only one layer's activations, so each layer goes to shared memory.
  __device__ void add_upper_layers(const Mlp& mlp, const MlpView& view, SharedTiles<Size, true>& tiles,
                                   const auto& loss) {
    const int warp = warp_index();
    const auto fill = [&](Tile<Size::kWidth>& tile, const auto& block_of) {
      with_pair_function(view.activation, [&](auto function) {
#pragma unroll 2
        for (int block = 0; block < kHiddenBlocks; ++block) tile.store(warp, block, block_of(function, block));
      });
      __syncwarp();
    };
    Operand inputs[Size::kIn / kSide];
    tiles.inputs.load(warp, inputs);
    fill(tiles.first, [&](auto function, int out) { return activated(function, mlp.first.forward(inputs, out)); });
    Hidden hidden;
    tiles.first.load(warp, hidden);
    fill(tiles.second, [&](auto function, int out) { return activated(function, mlp.second.forward(hidden, out)); });
    tiles.second.load(warp, hidden);
    Operand grad_outputs[kOutBlocks] = {};
    const int used = differentiate(mlp, view, hidden, tiles.outputs, loss, grad_outputs);

    for_output_blocks(used, [&](int out) { tiles.outputs.store(warp, out, grad_outputs[out]); });
    add_together(last_, tiles.outputs, used, tiles.second);
    fill(tiles.second, [&](auto function, int in) {
      return chained(function, mlp.last.backward(grad_outputs, used, in), tiles.second.load(warp, in));
    });

    add_together(second_, tiles.second, kHiddenBlocks, tiles.first);
    tiles.second.load(warp, hidden);
    fill(tiles.first, [&](auto function, int in) {
      return chained(function, mlp.second.backward(hidden, kHiddenBlocks, in), tiles.first.load(warp, in));
    });
  }

  __device__ void add_first_layer(const SharedTiles<Size, false>& tiles) {
    add_together(first_, tiles.grad_y, kHiddenBlocks, tiles.inputs);
  }
  __device__ void add_first_layer(const SharedTiles<Size, true>& tiles) {
    add_together(first_, tiles.first, kHiddenBlocks, tiles.inputs);
  }

  __device__ void write(const MlpView& view, float* gradient) const {
    first_.write(view.first, gradient);
    second_.write(view.second, gradient);
    last_.write(view.last, gradient);
  }

 private:
  static constexpr int kHiddenBlocks = Size::kHiddenBlocks;
  static constexpr int kOutBlocks = kOut / kSide;
  using Hidden = Operand[kHiddenBlocks];

  __device__ static void for_output_blocks(int used, const auto& visit) {
#pragma unroll
    for (int out = 0; out < kOutBlocks; ++out) {
      if (out == 0 || out < used) visit(out);
    }
  }

  /// Runs the last layer and the loss, in the warp's rows of `spare`. Returns how many blocks of `grad_y` it has set.
  template <int kColumns, class Loss>
  __device__ static int differentiate(const Mlp& mlp, const MlpView& view, const Hidden& features,
                                      Tile<kColumns>& spare, const Loss& loss, Operand (&grad_y)[kOutBlocks]) {
    using Stage = OutputStage<kSide>;
    static_assert(sizeof(Stage) <= sizeof spare / kGradientWarps);
    auto& stage = *reinterpret_cast<Stage*>(spare.values[warp_index() * kSide]);
    const int used = kOutBlocks > 1 ? view.output_blocks() : 1;
    for_output_blocks(used, [&](int out) { stage.store(0, out, mlp.last.forward(features, out)); });
    __syncwarp();
    if (lane_index() < kSide) loss(Outputs<float>{stage.rows[lane_index()]});
    __syncwarp();
    for_output_blocks(used, [&](int out) { grad_y[out] = stage.load(out); });
    __syncwarp();
    return used;
  }

  __device__ static void add_together(auto& layer, const auto& grad_y, int used, const auto& inputs) {
    __syncthreads();
    layer.add(grad_y, used, inputs);
    __syncthreads();
  }

  LayerGradient<Size::kIn, Size::kWidth> first_;
  LayerGradient<Size::kWidth, Size::kWidth> second_;
  LayerGradient<Size::kWidth, kOut> last_;
};

struct NoNet {};

template <class Size>
struct GradientShared {
  static constexpr bool kBoth = Size::kNets == 2;

  /// The whole block calls this, to total the `sums` of each warp's first 16 lanes.
  __device__ void write_loss_terms(LossSums<float> sums, float* terms) {
#pragma unroll
    for (int term = 0; term < kLossTerms; ++term) {
      for (int gap = kSide / 2; gap > 0; gap /= 2)
        sums.terms[term] += __shfl_down_sync(kAllLanes, sums.terms[term], gap);
      if (lane_index() == 0) loss_terms[warp_index()][term] = sums.terms[term];
    }
    __syncthreads();
    const unsigned term = threadIdx.x;
    if (term >= kLossTerms || (!kBoth && blockIdx.y != (term == kCriticTerm ? kCritic : kActor))) return;
    float total = 0;
    for (const auto& warp : loss_terms) total += warp[term];
    terms[term] = total;
  }

  SharedMlp<Size> net;  // the actor if the block has both nets, and otherwise net number blockIdx.y
  std::conditional_t<kBoth, SharedMlp<Size, kSide>, NoNet> critic;
  SharedTiles<Size> tiles;
  float loss_terms[kGradientWarps][kLossTerms];
};

}  // namespace shoal::kernels::cuda
