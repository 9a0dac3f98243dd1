// A minibatch's forward pass, loss and backward pass, for actor and critic, in one kernel. A block loops over tiles of
// samples, and writes its sums once, at the end.
#pragma once

#include "kernels/fused/cuda/fused_network.cuh"

namespace shoal::kernels::cuda {

template <class Loss>
struct GradientArgs {
  MlpView nets[2];  // indexed by kActor and kCritic
  Loss loss;
  Rollout rollout;  // whose records hold the critic's inputs, in bf16
  Minibatch minibatch;
  int parameters;
  float* block_sums;  // [blockIdx.x][parameters + kLossTerms]
};

/// One sample's record on its way from global memory. Lanes i and i + 16 each take one half of every 32-byte sector.
template <int kIn>
class FetchedRecord {
 public:
  /// `index` is -1 past the minibatch's end. Only the first `parts` units of the record are read.
  __device__ FetchedRecord(const Records& records, int parts, int index) : index_(index) {
    const auto* record = reinterpret_cast<const uint4*>(&records.at(max(index, 0)));
#pragma unroll
    for (int i = 0; i < kSectors; ++i) parts_[i] = index >= 0 && part(i) < parts ? __ldg(record + part(i)) : uint4{};
  }

  __device__ int index() const { return index_; }
  /// Valid only in the first 16 lanes.
  template <class Record>
  __device__ Record record() const {
    return detail::bit_cast<Record>(parts_[0]);
  }

  __device__ void store_observation(Tile<kIn>& inputs) const {
#pragma unroll
    for (int i = 0; i < kSectors; ++i) {
      const int vector = part(i) - 1;
      if (vector >= 0 && vector < kIn / kRowPadding)
        inputs.vector(warp_index() * kSide + lane_index() % kSide, vector) = parts_[i];
    }
  }

 private:
  static constexpr int kSectors = kIn / kSide + 1;

  __device__ static int part(int sector) { return 2 * sector + lane_index() / kSide; }

  int index_;
  uint4 parts_[kSectors];
};

template <class Size, class Loss>
struct FusedGradientKernel {
  static constexpr LaunchBounds kBounds{kGradientWarps * kWarp};

  GradientArgs<Loss> args;

  __device__ __forceinline__ void operator()() const {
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
    // With one block per multiprocessor nothing else hides memory latency, so the next tile's records are prefetched
    // during this tile, as soon as there are registers for them.
    const int parts = 1 + args.nets[kBoth ? kCritic : net].first.stride() / kRowPadding;
    FetchedRecord<Size::kIn> next(args.rollout.records, parts, sample_in(start));
    const auto loss = args.loss.resolved();
    finish_copies();

    MlpGradient<Size> sums;
    [[maybe_unused]] MlpGradient<Size, kSide> critic_sums;
    LossSums<float> terms;
    for (int tile = start; tile < range.end; tile += stride) {
      const int index = next.index();
      using Record = typename Loss::Record;
      const OneSample<Record> sample{args.rollout, index, next.template record<Record>(), index >= 0 ? 1.f : 0.f};
      next.store_observation(shared.tiles.inputs);
      const int next_index = sample_in(tile + stride);
      __syncwarp();

      const auto critic_loss = [&](Outputs<float> value) { value[0] = loss.critic(value[0], sample, terms); };
      sums.add_upper_layers(shared.net, view, shared.tiles, [&](Outputs<float> outputs) {
        if (net == kCritic) return critic_loss(outputs);
        if (index >= 0) {
          apply_mask(outputs, args.rollout.heads, args.rollout.mask(index));
          return loss.actor(outputs, OneSample<Record>{args.rollout, index, sample.record}, terms);
        }
#pragma unroll 1
        for (int k = 0; k < view.last.width(); ++k) outputs[k] = 0;
      });
      next = {args.rollout.records, parts, next_index};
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
};

template <class Loss>
GradientFunction<Loss> make_fused_gradient(Backend backend, const FusedNetwork& network) {
  static_assert(kLossTerms % 2 == 0, "blocks write their sums in aligned pairs");
  const CudaQueue& queue = CudaQueue::of(backend);
  GradientFunction<Loss> function;
  network.with_size([&]<class Size>(Size) {
    const ResidentKernel<GradientArgs<Loss>> kernel(queue, std::type_identity<FusedGradientKernel<Size, Loss>>{},
                                                    kGradientWarps * kWarp, sizeof(GradientShared<Size>));
    const dim3 blocks = kernel.blocks(network.minibatch_size(), kTileSamples, 2 / Size::kNets);
    const int parameters = network.parameters(), size = parameters + kLossTerms;
    const Buffer<float> block_sums(backend, blocks.x > 1 ? blocks.x * size : 0);
    function = [=, &queue, &network](const Rollout& rollout, const Minibatch& minibatch, const Loss& loss,
                                     float* gradient) {
      float* sums = blocks.x > 1 ? block_sums.data() : gradient;
      kernel(blocks, {{network.view(kActor), network.view(kCritic)}, loss, rollout, minibatch, parameters, sums});
      if (blocks.x > 1) sum_partials(queue, sums, static_cast<int>(blocks.x), size, gradient);
    };
  });
  return function;
}

}  // namespace shoal::kernels::cuda
