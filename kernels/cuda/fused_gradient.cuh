// A minibatch's forward pass, loss and backward pass, for actor and critic, in one kernel.
//
// A block loops over tiles of 128 samples. Each warp takes 16 of them through the layers and back. A layer's weight
// gradient sums over all 128, so there the warps exchange activations and deltas through shared memory, and each takes
// a part of the matrix, which it keeps in registers from tile to tile. A block writes its sums once, at the end.
#pragma once

#include "backend.h"
#include "cuda/fused_mlp.cuh"

namespace shoal::kernels::cuda {

inline constexpr int kGradientWarps = 8;
inline constexpr int kTileSamples = kGradientWarps * kSide;

struct GradientArgs {
  MlpView actor, critic;
  Heads heads;
  RolloutView rollout;
  Minibatch minibatch;
  const Bf16* records;  // [sample][padded(observation_size)]
  int parameters;
  float* block_sums;  // [block][parameters + kLossTerms]
};

using HiddenTile = SharedMatrix<kTileSamples, kFusedWidth>;

/// One warp's part of a layer's gradient: some neighbouring blocks of one row of blocks.
template <int kIn, int kOut>
class LayerGradient {
 public:
  __device__ void add(const HiddenTile& deltas, const SharedMatrix<kTileSamples, kIn>& inputs) {
    if (!has_part()) return;
    constexpr std::uint32_t kOnes = 0x3f803f80;
#pragma unroll
    for (int samples = 0; samples < kGradientWarps; ++samples) {
      const Operand delta = deltas.load_transposed(samples, block_row());
#pragma unroll
      for (int block = 0; block < kPart; ++block) {
        multiply_add(weights_[block], delta, inputs.load_transposed(samples, first_column() + block));
      }
      multiply_add_half(biases_[0], biases_[1], delta, kOnes, kOnes);
    }
  }

  __device__ void write(const Layer& layer, float* gradient) const {
    if (!has_part()) return;
#pragma unroll
    for (int pair = 0; pair < kPairs; ++pair) {
      const int row = block_row() * kSide + pair_row(pair);
      if (row >= layer.width()) continue;
#pragma unroll
      for (int block = 0; block < kPart; ++block) {
        const int column = (first_column() + block) * kSide + pair_column(pair);
        if (row >= layer.outputs || column >= layer.stride()) continue;
        *reinterpret_cast<float2*>(gradient + layer.weights + row * layer.stride() + column) =
            weights_[block].pairs[pair];
      }
      if (first_column() == 0 && pair < 2 && pair_column(0) == 0) gradient[layer.biases + row] = biases_[pair].x;
    }
  }

 private:
  static constexpr int kColumns = kIn / kSide;
  static constexpr int kBlocks = kColumns * kOut / kSide;
  static constexpr int kPart = divide_up(kBlocks, kGradientWarps);
  static_assert(kColumns % kPart == 0);

  __device__ static bool has_part() { return kBlocks >= kGradientWarps || warp_index() < kBlocks; }
  __device__ static int block_row() { return warp_index() * kPart / kColumns; }
  __device__ static int first_column() { return warp_index() * kPart % kColumns; }

  Sums weights_[kPart] = {};
  float2 biases_[2] = {};
};

template <int kIn>
struct SharedTile {
  SharedMatrix<kTileSamples, kIn> inputs;
  HiddenTile activations, deltas;
};

template <int kIn, int kOut>
class MlpGradient {
 public:
  /// By the whole block. In the first 16 lanes, `loss(outputs)` replaces a sample's outputs by their derivatives.
  template <class Loss>
  __device__ void add(const SharedMlp<kIn, kOut>& mlp, Activation activation, SharedTile<kIn>& tile, const Loss& loss) {
    const int warp = warp_index();
    HiddenOutputs hidden;
    Sums outputs[kOut / kSide];
    mlp.forward(tile.inputs, warp, activation, hidden, outputs);

    using Stage = OutputStage<kSide, kOut>;  // borrows the warp's rows of the activations
    static_assert(sizeof(Stage) <= sizeof tile.activations / kGradientWarps);
    auto& stage = *reinterpret_cast<Stage*>(tile.activations.values[warp * kSide]);
    stage.store(0, outputs);
    __syncwarp();
    if (lane_index() < kSide) loss(Outputs<float>{stage.rows[lane_index()]});
    __syncwarp();
    Operand output_deltas[kOut / kSide];
    stage.load(output_deltas);
    __syncwarp();

    tile.activations.store(warp, hidden.second);
    tile.deltas.store(warp, output_deltas);
    mlp.last.backward(output_deltas, activation, hidden.second);
    __syncthreads();
    last_.add(tile.deltas, tile.activations);
    __syncthreads();

    tile.activations.store(warp, hidden.first);
    tile.deltas.store(warp, hidden.second);
    mlp.second.backward(hidden.second, activation, hidden.first);
    __syncthreads();
    second_.add(tile.deltas, tile.activations);
    __syncthreads();

    tile.deltas.store(warp, hidden.first);
    __syncthreads();
    first_.add(tile.deltas, tile.inputs);
    __syncthreads();
  }

  __device__ void write(const MlpView& view, float* gradient) const {
    first_.write(view.first, gradient);
    second_.write(view.second, gradient);
    last_.write(view.last, gradient);
  }

 private:
  LayerGradient<kIn, kFusedWidth> first_;
  LayerGradient<kFusedWidth, kFusedWidth> second_;
  LayerGradient<kFusedWidth, kOut> last_;
};

/// One sample on its way from global memory, shared between lanes i and i + 16.
template <int kIn>
struct FetchedSample {
  __device__ FetchedSample(const GradientArgs& args, int index) : index(index) {
    if (index < 0) return;
    const int octets = args.actor.first.stride() / kRowPadding;
    const uint4* record = reinterpret_cast<const uint4*>(args.records) + static_cast<std::size_t>(index) * octets;
#pragma unroll
    for (int i = 0; i < kIn / kSide; ++i) {
      if (octet(i) < octets) observation[i] = __ldg(record + octet(i));
    }
    sample = detail::bit_cast<Sample>(__ldg(reinterpret_cast<const uint4*>(args.rollout.samples + index)));
  }

  __device__ void store(SharedMatrix<kTileSamples, kIn>& inputs) const {
#pragma unroll
    for (int i = 0; i < kIn / kSide; ++i)
      inputs.octet(warp_index() * kSide + lane_index() % kSide, octet(i)) = observation[i];
  }

  __device__ static int octet(int i) { return 2 * i + lane_index() / kSide; }

  int index;  // -1 past the minibatch's end
  Sample sample{};
  uint4 observation[kIn / kSide] = {};
};

template <int kIn, int kOut>
struct GradientShared {
  SharedMlp<kIn, kOut> actor;
  SharedMlp<kIn, kSide> critic;
  SharedTile<kIn> tile;
  float loss_terms[kGradientWarps][kLossTerms];

  /// By the whole block, from the sums in each warp's first 16 lanes.
  __device__ void write_loss_terms(LossSums<float> sums, float* terms) {
#pragma unroll
    for (int term = 0; term < kLossTerms; ++term) {
      for (int gap = kSide / 2; gap > 0; gap /= 2)
        sums.terms[term] += __shfl_down_sync(kAllLanes, sums.terms[term], gap);
      if (lane_index() == 0) loss_terms[warp_index()][term] = sums.terms[term];
    }
    __syncthreads();
    if (threadIdx.x >= kLossTerms) return;
    float total = 0;
    for (const auto& warp : loss_terms) total += warp[threadIdx.x];
    terms[threadIdx.x] = total;
  }
};

template <int kIn, int kOut>
__global__ void __launch_bounds__(kGradientWarps* kWarp)
    fused_gradient_kernel(const __grid_constant__ GradientArgs args) {
#if __CUDA_ARCH__ >= 800
  auto& shared = dynamic_shared<GradientShared<kIn, kOut>>();
  const IndexRange range = args.minibatch.range();
  const int stride = gridDim.x * kTileSamples;
  const int start = range.begin + blockIdx.x * kTileSamples;
  const auto sample_in = [&](int tile) {
    const int position = tile + warp_index() * kSide + lane_index() % kSide;
    return position < range.end ? args.minibatch.order[position] : -1;
  };
  // With one block to a multiprocessor nothing else hides a load, so samples are fetched a tile ahead, and their
  // indices two.
  FetchedSample<kIn> next(args, sample_in(start));
  int after_next = sample_in(start + stride);
  shared.actor.load(args.actor);
  shared.critic.load(args.critic);
  const PpoLoss loss(args.minibatch);
  __syncthreads();

  MlpGradient<kIn, kOut> actor;
  MlpGradient<kIn, kSide> critic;
  LossSums<float> sums;
  for (int tile = start; tile < range.end; tile += stride) {
    const int index = next.index;
    const Sample sample = next.sample;
    next.store(shared.tile.inputs);
    next = FetchedSample<kIn>(args, after_next);
    after_next = sample_in(tile + 2 * stride);
    __syncwarp();

    actor.add(shared.actor, args.actor.activation, shared.tile, [&](Outputs<float> logits) {
      if (index >= 0) return loss.actor(logits, args.heads, args.rollout, index, sample, sums);
#pragma unroll 1
      for (int k = 0; k < args.actor.last.width(); ++k) logits[k] = 0;
    });
    critic.add(shared.critic, args.critic.activation, shared.tile, [&](Outputs<float> value) {
      value[0] = loss.critic(value[0], sample.value_target, index >= 0 ? 1.f : 0.f, sums);
    });
  }

  float* gradient = args.block_sums + static_cast<std::size_t>(blockIdx.x) * (args.parameters + kLossTerms);
  actor.write(args.actor, gradient);
  critic.write(args.critic, gradient);
  shared.write_loss_terms(sums, gradient + args.parameters);
#endif
}

}  // namespace shoal::kernels::cuda
