// A team of warps takes a tile of 128 samples through one net and back. A layer's weight gradient sums over all those
// samples, so the warps exchange activations and their gradients through shared memory. Each warp accumulates a part of
// the weight gradient, which it keeps in registers from tile to tile.
#pragma once

#include "kernels/fused/cuda/fused_mlp.cuh"

namespace shoal::kernels::cuda {

template <int kColumns>
using Tile = SharedMatrix<kTileSamples, kColumns>;

/// The warps of one net. Warp w has the tile's blocks of samples w, w + kWarps and so on.
template <class Size>
struct Team {
  static constexpr int kWarps = kTileSamples / kSide / Size::kRowBlocks;

  __device__ static int index() { return Size::kNets == 1 ? 0 : warp_index() / kWarps; }
  __device__ static int warp() { return warp_index() % kWarps; }
  /// The sample whose loss this lane computes, if it has any.
  __device__ static int own_sample() { return (lane_index() / kSide * kWarps + warp()) * kSide + lane_index() % kSide; }

  __device__ static void sync() {
    index() == 0 ? sync_on<1>() : sync_on<2>();  // a barrier's number in a register would reserve all sixteen
  }

 private:
  template <int kBarrier>
  __device__ static void sync_on() {
    asm volatile("bar.sync %0, %1;" ::"n"(kBarrier), "n"(kWarps * kWarp) : "memory");
  }
};

/// The biases' gradient, as a product with ones. Column 2 * layer + i has the warp's ith block of that layer's outputs.
struct BiasSums {
  float2 pairs[2] = {};
};

/// One warp's part of a layer's gradient: some neighbouring blocks of two rows of blocks.
template <class Team, int kLayer, int kIn, int kOut>
class LayerGradient {
 public:
  /// Adds one block of samples from each warp. The gradient starts at the block column `first_out` of `grad_y` and has
  /// `used` blocks, and the samples of `inputs` start at the block row `first_row`.
  __device__ void add(const auto& grad_y, int first_out, int used, const auto& inputs, int first_row,
                      BiasSums& biases) {
    // A large part has no registers to spare for loading ahead.
    constexpr int kAtOnce = kAcross > 2 && Team::kWarps > 4 ? 1 : Team::kWarps;
#pragma unroll 1
    for (int first = 0; first < Team::kWarps; first += kAtOnce) {
      unrolled<kAtOnce>([&]<int kSamples>(Constant<kSamples>) {
        Operand x[kAcross];
        unrolled<kAcross>([&](auto block) {
          x[block] = inputs.template load_transposed<kRight, kSamples, block>(first_row + first, first_column());
        });
        unrolled<kDown>([&](auto down) {
          if (kWarpsAcross == Team::kWarps && down > 0 && down >= used) return;
          const Operand delta = grad_y.template load_transposed<kLeft, kSamples, down>(first, first_out + block_row());
          repeat<kAcross>([&](int block) { multiply_add(weights_[down][block], delta, x[block]); });
          const std::uint32_t ones = lane_index() / 4 == kDown * kLayer + down ? kPairOfOnes : 0;
          multiply_add_half(biases.pairs[0], biases.pairs[1], delta, ones, ones);
        });
      });
    }
  }

  __device__ void write(const Linear& layer, const BiasSums& biases, float* gradient) const {
    repeat<kDown * kPairs>([&](int index) {
      const int down = index / kPairs, pair = index % kPairs;
      const int row = (block_row() + down) * kSide + pair_row(pair);
      repeat<kAcross>([&](int block) {
        const int column = (first_column() + block) * kSide + pair_column(pair);
        if (row >= layer.outputs || column >= layer.stride()) return;
        // An actor's padding columns hold a central critic's further inputs.
        const float2 sums = weights_[down][block].pairs[pair];
        *reinterpret_cast<float2*>(gradient + layer.weights + row * layer.stride() + column) = {
            column < layer.inputs ? sums.x : 0, column + 1 < layer.inputs ? sums.y : 0};
      });
      if (pair < 2 && row < layer.width() && first_column() == 0 && pair_column(0) == kDown * kLayer)
        gradient[layer.biases + row] = down == 0 ? biases.pairs[pair].x : biases.pairs[pair].y;
    });
  }

 private:
  static constexpr int kDown = 2;
  static constexpr int kWarpsAcross = Team::kWarps / (kOut / kSide / kDown);
  static constexpr int kAcross = kIn / kSide / kWarpsAcross;
  static_assert(kAcross * kWarpsAcross * kSide == kIn);

  __device__ static int block_row() { return Team::warp() / kWarpsAcross * kDown; }
  __device__ static int first_column() { return Team::warp() % kWarpsAcross * kAcross; }

  Sums weights_[kDown][kAcross] = {};
};

/// What a team exchanges. For a narrow net that is one block of samples from each warp at a time: a layer's inputs, and
/// beside them the gradient of its outputs.
template <class Size, bool kWide = Size::kIsWide>
struct TeamTiles {
  SharedMatrix<Team<Size>::kWarps * kSide, 2 * Size::kWidth> exchange;
};

template <class Size>
struct TeamTiles<Size, true> {
  Tile<Size::kWidth> first, second;  // each hidden layer's outputs, which their gradient replaces
  Tile<2 * kFusedOutputs> outputs;   // twice as wide, to hold the outputs in fp32
};

/// A net's gradient. A whole team calls `add_tile`, in which `loss(outputs)` replaces the outputs of a lane's own
/// sample by their gradient, and every lane then calls `midway()`.
template <class Size>
class MlpGradient {
 public:
  using Mlp = SharedMlp<Size>;

  /// A narrow net's activations stay in registers, from the forward pass to the backward one.
  __device__ void add_tile(const Mlp& mlp, const MlpView& view, const Tile<Size::kIn>& inputs,
                           TeamTiles<Size, false>& tiles, const auto& loss, const auto& midway) {
    auto& exchange = tiles.exchange;
    const auto step_back = [&](const auto& layer, const auto& grad_y, int used, Hidden& outputs) {
      repeat<kHiddenBlocks>([&](int in) {
        layer.backward(grad_y, used, in, [&](const auto& sums) {
          with_pair_function(view.activation, [&](auto function) {
            repeat<kRows>([&](int row) { outputs[row][in] = chained(function, sums[row], outputs[row][in]); });
          });
        });
      });
    };
    Hidden lower, upper;
    mlp.run_hidden_layers([&](int row, int in) { return inputs.load(row * Own::kWarps + Own::warp(), in); },
                          view.activation, lower, upper);
    GradOutputs grad_outputs = {};
    const int used = differentiate(mlp, view, upper, exchange, loss, grad_outputs);
    midway();

    repeat<kRows>([&](int row) {
      exchange.store(Own::warp(), 0, upper[row]);
      for_output_blocks(used,
                        [&](int out) { exchange.store(Own::warp(), kHiddenBlocks + out, grad_outputs[row][out]); });
      add_together(last_, exchange, kHiddenBlocks, used, exchange);
    });
    step_back(mlp.last, grad_outputs, used, upper);
    repeat<kRows>([&](int row) {
      exchange.store(Own::warp(), 0, lower[row]);
      exchange.store(Own::warp(), kHiddenBlocks, upper[row]);
      add_together(second_, exchange, kHiddenBlocks, kHiddenBlocks, exchange);
    });
    step_back(mlp.second, upper, kHiddenBlocks, lower);
    repeat<kRows>([&](int row) { exchange.store(Own::warp(), row * kHiddenBlocks, lower[row]); });
    Own::sync();
    repeat<kRows>(
        [&](int row) { first_.add(exchange, row * kHiddenBlocks, kHiddenBlocks, inputs, row * Own::kWarps, biases_); });
  }

  /// A wide net's gradient sums leave registers for only one layer's activations, so each layer goes to shared memory.
  __device__ void add_tile(const Mlp& mlp, const MlpView& view, const Tile<Size::kIn>& inputs,
                           TeamTiles<Size, true>& tiles, const auto& loss, const auto& midway) {
    const int warp = Own::warp();
    const auto for_blocks = [&](const auto& visit) {
      with_pair_function(view.activation, [&](auto function) {
#pragma unroll 2
        for (int block = 0; block < kHiddenBlocks; ++block) visit(function, block);
      });
      __syncwarp();
    };
    const auto forward = [&](const auto& layer, const auto& x, Tile<Size::kWidth>& y) {
      for_blocks([&](auto function, int out) {
        layer.forward(x, out, [&](const auto& sums) { y.store(warp, out, activated(function, sums[0])); });
      });
    };
    const auto step_back = [&](const auto& layer, const auto& grad_y, int used, Tile<Size::kWidth>& x) {
      for_blocks([&](auto function, int in) {
        layer.backward(grad_y, used, in,
                       [&](const auto& sums) { x.store(warp, in, chained(function, sums[0], x.load(warp, in))); });
      });
    };
    Operand x[1][Size::kIn / kSide];
    inputs.load(warp, x[0]);
    forward(mlp.first, x, tiles.first);
    Hidden hidden;
    tiles.first.load(warp, hidden[0]);
    forward(mlp.second, hidden, tiles.second);
    tiles.second.load(warp, hidden[0]);
    GradOutputs grad_outputs = {};
    const int used = differentiate(mlp, view, hidden, tiles.outputs, loss, grad_outputs);
    midway();

    for_output_blocks(used, [&](int out) { tiles.outputs.store(warp, out, grad_outputs[0][out]); });
    add_together(last_, tiles.outputs, 0, used, tiles.second);
    step_back(mlp.last, grad_outputs, used, tiles.second);
    add_together(second_, tiles.second, 0, kHiddenBlocks, tiles.first);
    tiles.second.load(warp, hidden[0]);
    step_back(mlp.second, hidden, kHiddenBlocks, tiles.first);
    Own::sync();
    first_.add(tiles.first, 0, kHiddenBlocks, inputs, 0, biases_);
  }

  __device__ void write(const MlpView& view, float* gradient) const {
    first_.write(view.first, biases_, gradient);
    second_.write(view.second, biases_, gradient);
    last_.write(view.last, biases_, gradient);
  }

 private:
  static constexpr int kRows = Size::kRowBlocks, kHiddenBlocks = Size::kHiddenBlocks;
  using Own = Team<Size>;
  using Hidden = typename Mlp::Hidden;
  using GradOutputs = Operand[kRows][Mlp::kOutBlocks];

  __device__ static void for_output_blocks(int used, const auto& visit) {
    repeat<Mlp::kOutBlocks>([&](int out) {
      if (out == 0 || out < used) visit(out);
    });
  }

  /// Runs the last layer and the loss, in the warp's rows of `spare`. Returns how many blocks of `grad_y` it has set.
  __device__ static int differentiate(const Mlp& mlp, const MlpView& view, const Hidden& features, auto& spare,
                                      const auto& loss, GradOutputs& grad_y) {
    using Stage = OutputStage<kRows * kSide>;
    static_assert(Stage::bytes(kFusedOutputs) <= sizeof spare / Own::kWarps);
    const Stage stage{reinterpret_cast<float*>(spare.values[Own::warp() * kSide]), view.last.width()};
    mlp.run_last_layer(features, stage);
    __syncwarp();
    if (lane_index() < kRows * kSide) loss(stage.of_lane());
    __syncwarp();
    const int used = view.output_blocks();
    for_output_blocks(used, [&](int out) { repeat<kRows>([&](int row) { grad_y[row][out] = stage.load(row, out); }); });
    __syncwarp();
    return used;
  }

  __device__ void add_together(auto& layer, const auto& grad_y, int first_out, int used, const auto& inputs) {
    Own::sync();
    layer.add(grad_y, first_out, used, inputs, 0, biases_);
    Own::sync();
  }

  LayerGradient<Own, 0, Size::kIn, Size::kWidth> first_;
  LayerGradient<Own, 1, Size::kWidth, Size::kWidth> second_;
  LayerGradient<Own, 2, Size::kWidth, kFusedOutputs> last_;
  BiasSums biases_;
};

template <class Size>
struct GradientShared {
  static constexpr int kWarps = Size::kNets * Team<Size>::kWarps;
  static constexpr int kResolvedLossBytes = 64;

  SharedMlp<Size> nets[Size::kNets];
  TeamTiles<Size> tiles[Size::kNets];
  Tile<Size::kIn> inputs;     // the spare end of each row holds the loss's record
  int samples[kTileSamples];  // -1 past the minibatch's end
  LossSums<float> loss_terms[kWarps];
  uint4 resolved_loss[kResolvedLossBytes / sizeof(uint4)];  // here, it takes no registers between its uses
};

}  // namespace shoal::kernels::cuda
