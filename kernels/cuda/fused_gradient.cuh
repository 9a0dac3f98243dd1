// A minibatch's forward pass, loss and backward pass, for actor and critic, in one kernel. A block loops over tiles of
// samples, and writes its sums once, at the end.
#pragma once

#include "backend.h"
#include "cuda/fused_backprop.cuh"

namespace shoal::kernels::cuda {

struct GradientArgs {
  MlpView nets[2];  // by Net
  Heads heads;
  RolloutView rollout;  // whose records hold the normalised observations, in bf16
  Minibatch minibatch;
  int parameters;
  float* block_sums;  // [blockIdx.x][parameters + kLossTerms]
};

/// One sample's record on its way from global memory. Lanes i and i + 16 each take one half of every sector.
template <int kIn>
class FetchedRecord {
 public:
  /// `index` is -1 past the minibatch's end.
  __device__ FetchedRecord(const Records& records, int index) : index_(index) {
    const auto* record = reinterpret_cast<const uint4*>(&records[max(index, 0)]);
#pragma unroll
    for (int i = 0; i < kSectors; ++i)
      parts_[i] = index >= 0 && part(i) < records.size ? __ldg(record + part(i)) : uint4{};
  }

  __device__ int index() const { return index_; }
  /// In the first 16 lanes.
  __device__ Sample sample() const { return detail::bit_cast<Sample>(parts_[0]); }

  __device__ void store_observation(Tile<kIn>& inputs) const {
#pragma unroll
    for (int i = 0; i < kSectors; ++i) {
      const int octet = part(i) - 1;
      if (octet >= 0 && octet < kIn / kRowPadding)
        inputs.octet(warp_index() * kSide + lane_index() % kSide, octet) = parts_[i];
    }
  }

 private:
  static constexpr int kSectors = kIn / kSide + 1;

  __device__ static int part(int sector) { return 2 * sector + lane_index() / kSide; }

  int index_;
  uint4 parts_[kSectors];
};

struct NoNet {};

template <class Size>
struct GradientShared {
  static constexpr bool kBoth = Size::kNets == 2;

  /// By the whole block, from the sums in each warp's first 16 lanes.
  __device__ void write_loss_terms(LossSums<float> sums, float* terms) {
#pragma unroll
    for (int term = 0; term < kLossTerms; ++term) {
      for (int gap = kSide / 2; gap > 0; gap /= 2)
        sums.terms[term] += __shfl_down_sync(kAllLanes, sums.terms[term], gap);
      if (lane_index() == 0) loss_terms[warp_index()][term] = sums.terms[term];
    }
    __syncthreads();
    const unsigned term = threadIdx.x;
    if (term >= kLossTerms || (!kBoth && blockIdx.y != (term == kValueLoss ? kCritic : kActor))) return;
    float total = 0;
    for (const auto& warp : loss_terms) total += warp[term];
    terms[term] = total;
  }

  SharedMlp<Size> net;  // blockIdx.y's
  std::conditional_t<kBoth, SharedMlp<Size, kSide>, NoNet> critic;
  SharedTiles<Size> tiles;
  float loss_terms[kGradientWarps][kLossTerms];
};

template <class Size>
__global__ void __launch_bounds__(kGradientWarps* kWarp)
    fused_gradient_kernel(const __grid_constant__ GradientArgs args) {
#if __CUDA_ARCH__ >= 800
  constexpr bool kBoth = Size::kNets == 2;
  auto& shared = dynamic_shared<GradientShared<Size>>();
  const int net = kBoth ? kActor : blockIdx.y;
  const MlpView& view = args.nets[net];
  shared.net.start_copy(view);
  if constexpr (kBoth) shared.critic.start_copy(args.nets[kCritic]);

  const IndexRange range = args.minibatch.range();
  const int stride = gridDim.x * kTileSamples;
  const int start = range.begin + blockIdx.x * kTileSamples;
  const auto sample_in = [&](int tile) {
    const int position = tile + warp_index() * kSide + lane_index() % kSide;
    return position < range.end ? args.minibatch.order[position] : -1;
  };
  // With one block to a multiprocessor nothing else hides a load, so the next tile's records are fetched during this
  // one, as soon as there are registers for them.
  FetchedRecord<Size::kIn> next(args.rollout.records, sample_in(start));
  const PpoLoss loss(args.minibatch);
  finish_copies();

  MlpGradient<Size> sums;
  [[maybe_unused]] MlpGradient<Size, kSide> critic_sums;
  LossSums<float> terms;
  for (int tile = start; tile < range.end; tile += stride) {
    const int index = next.index();
    const Sample sample = next.sample();
    next.store_observation(shared.tiles.inputs);
    const int next_index = sample_in(tile + stride);
    __syncwarp();

    const auto critic_loss = [&](Outputs<float> value) {
      value[0] = loss.critic(value[0], sample.value_target, index >= 0 ? 1.f : 0.f, terms);
    };
    sums.add_upper_layers(shared.net, view, shared.tiles, [&](Outputs<float> outputs) {
      if (net == kCritic) return critic_loss(outputs);
      if (index >= 0) return loss.actor(outputs, args.heads, args.rollout, index, sample, terms);
#pragma unroll 1
      for (int k = 0; k < view.last.width(); ++k) outputs[k] = 0;
    });
    next = {args.rollout.records, next_index};
    sums.add_first_layer(shared.tiles);
    if constexpr (kBoth) {
      critic_sums.add_upper_layers(shared.critic, args.nets[kCritic], shared.tiles, critic_loss);
      critic_sums.add_first_layer(shared.tiles);
    }
  }

  float* gradient = args.block_sums + static_cast<std::size_t>(blockIdx.x) * (args.parameters + kLossTerms);
  sums.write(view, gradient);
  if constexpr (kBoth) critic_sums.write(args.nets[kCritic], gradient);
  shared.write_loss_terms(terms, gradient + args.parameters);
#endif
}

}  // namespace shoal::kernels::cuda
