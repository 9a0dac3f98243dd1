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

/// A thread's part in bringing a tile's records from global memory. Lanes i and i + 16 each take one half of every
/// 32-byte sector of a record.
template <class Size>
class RecordFetcher {
 public:
  /// Only the first `units` of a record are read.
  __device__ RecordFetcher(const Records& records, int units) : records_(records), units_(units) {}

  __device__ void look_up(const int* order, int first, int end) {
    repeat<kRounds>([&](int round) { samples_[round] = first + row(round) < end ? order[first + row(round)] : -1; });
  }

  /// Brings the records as far as the second-level cache, since the tile is still in use.
  __device__ void prefetch() const {
    repeat<kRounds>([&](int round) {
#pragma unroll 1
      for (int unit = lane_index() / kSide * 2; unit < units_ && samples_[round] >= 0; unit += 4)
        asm volatile("prefetch.global.L2 [%0];" ::"l"(&records_.at(samples_[round]) + unit));
    });
  }

  __device__ void start_copy(GradientShared<Size>& shared) const {
    repeat<kRounds>([&](int round) {
      const int sample = samples_[round], units = sample >= 0 ? units_ : 0;
      const Records::Unit* record = &records_.at(max(sample, 0));
      if (lane_index() < kSide) shared.samples[row(round)] = sample;
#pragma unroll 1
      for (int unit = lane_index() / kSide; unit <= kVectors; unit += 2) {
        start_vector_copy(&shared.inputs.vector(row(round), unit == 0 ? kVectors : unit - 1),
                          record + (unit < units ? unit : 0), unit < units);
      }
    });
  }

  template <class Record>
  __device__ static Record record_of(GradientShared<Size>& shared, int row) {
    return detail::bit_cast<Record>(uint4{shared.inputs.vector(row, kVectors)});
  }

 private:
  static constexpr int kWarps = GradientShared<Size>::kWarps, kRounds = kTileSamples / kSide / kWarps;
  static constexpr int kVectors = Size::kIn / kRowPadding;

  __device__ static int row(int round) { return (round * kWarps + warp_index()) * kSide + lane_index() % kSide; }

  const Records& records_;
  int units_;
  int samples_[kRounds];
};

template <class Size, class Loss>
struct FusedGradientKernel {
  static constexpr LaunchBounds kBounds{GradientShared<Size>::kWarps * kWarp};

  GradientArgs<Loss> args;

  __device__ __forceinline__ void operator()() const {
#if __CUDA_ARCH__ >= 800
    auto& shared = dynamic_shared<GradientShared<Size>>();
#pragma unroll 1
    for (int team = 0; team < Size::kNets; ++team) shared.nets[team].start_copy(args.nets[blockIdx.y + team]);
    const int team = Team<Size>::index(), net = blockIdx.y + team;
    const MlpView& view = args.nets[net];

    const IndexRange range = args.minibatch.range();
    const int start = range.begin + blockIdx.x * kTileSamples, stride = gridDim.x * kTileSamples;
    const MlpView& widest =
        args.nets[blockIdx.y + Size::kNets - 1];  // the actor's inputs are the first of the critic's
    RecordFetcher<Size> fetcher(args.rollout.records, 1 + widest.first.stride() / kRowPadding);
    fetcher.look_up(args.minibatch.order, start, range.end);
    using Resolved = decltype(args.loss.resolved());
    static_assert(sizeof(Resolved) <= sizeof shared.resolved_loss);
    auto& loss = *reinterpret_cast<Resolved*>(shared.resolved_loss);
    if (threadIdx.x == 0) loss = args.loss.resolved();

    MlpGradient<Size> sums;
    LossSums<float> terms;
    for (int tile = start; tile < range.end; tile += stride) {
      fetcher.start_copy(shared);
      fetcher.look_up(args.minibatch.order, tile + stride, range.end);
      finish_copies();
      sums.add_tile(
          shared.nets[team], view, shared.inputs, shared.tiles[team],
          [&](auto outputs) {
            using Record = typename Loss::Record;
            const int row = Team<Size>::own_sample();
            const OneSample<Record> sample{args.rollout, shared.samples[row],
                                           fetcher.template record_of<Record>(shared, row)};
            differentiate_sample(loss, net, sample, outputs, view.last.width(), terms);
          },
          [&] { fetcher.prefetch(); });
      __syncthreads();
    }

    float* gradient = args.block_sums + static_cast<std::size_t>(blockIdx.x) * (args.parameters + kLossTerms);
    sums.write(view, gradient);
    terms = sum_over_warp(terms);
    if (lane_index() == 0) shared.loss_terms[warp_index()] = terms;
    finish_copies();  // which a block without a tile has yet to do
    const unsigned term = threadIdx.x;
    if (term >= kLossTerms || (Size::kNets == 1 && net != (term == kCriticTerm ? kCritic : kActor))) return;
    float total = 0;
    for (const LossSums<float>& warp : shared.loss_terms) total += warp.terms[term];
    gradient[args.parameters + term] = total;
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
                                                    GradientShared<Size>::kWarps * kWarp, sizeof(GradientShared<Size>));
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
