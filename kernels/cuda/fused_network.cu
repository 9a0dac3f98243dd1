#include "cuda/elementwise.h"
#include "cuda/fused_forward.cuh"
#include "cuda/fused_gradient.cuh"
#include "cuda/networks.h"

namespace shoal::kernels::cuda {
namespace {

static_assert(kLossTerms % 2 == 0, "blocks write their sums in aligned pairs");

/// A kernel whose blocks stay resident and loop, so that each loads the weights once.
template <class Args>
class ResidentKernel {
 public:
  ResidentKernel(const Stream& stream, void (*kernel)(Args), int threads, std::size_t shared_bytes)
      : stream_(stream), kernel_(kernel), threads_(threads), shared_bytes_(shared_bytes) {
    const DeviceScope scope(stream.ordinal());
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, static_cast<int>(shared_bytes)),
          "reserve shared memory");
    check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident_, kernel, threads, shared_bytes), "size a launch");
  }

  int threads() const { return threads_; }

  /// `copies` sets of blocks, one for each net, share the card.
  dim3 blocks(int items, int per_block, int copies) const {
    return dim3(plan_resident_blocks(items, per_block, stream_.multiprocessors(), resident_, copies), copies);
  }
  void operator()(dim3 blocks, const Args& args) const {
    launch(stream_, kernel_, {blocks, dim3(threads_), shared_bytes_}, args);
  }

 private:
  const Stream& stream_;
  void (*kernel_)(Args);
  int threads_;
  std::size_t shared_bytes_;
  int resident_ = 0;
};

template <class Size>
class FusedNetwork final : public Network {
 public:
  static bool runs_on(const Stream& stream) {
    const DeviceScope scope(stream.ordinal());
    cudaFuncAttributes attributes{};
    check(cudaFuncGetAttributes(&attributes, fused_gradient_kernel<Size>), "load a kernel");
    return attributes.ptxVersion >= 80 && sizeof(GradientShared<Size>) <= stream.shared_bytes();
  }

  FusedNetwork(Backend& backend, const Stream& stream, const NetworkShape& shape, ModelView model, NetworkLoad load)
      : Network(backend, load, round_up(1 + padded(shape.observation_size) / kRowPadding, 2)),  // whole sectors
        stream_(stream),
        shape_(shape),
        model_(model),
        optimizer_(backend, stream, model.parameters, shape.parameters, true),
        forward_(forward_kernel(stream)),
        gradient_(stream, fused_gradient_kernel<Size>, kGradientWarps * kWarp, sizeof(GradientShared<Size>)),
        gradient_blocks_(gradient_.blocks(load.minibatch_size, kTileSamples, 2 / Size::kNets)),
        block_sums_(backend, gradient_blocks_.x > 1 ? gradient_blocks_.x * (shape.parameters + kLossTerms) : 0) {}

  std::string description() const override { return "fused tensor-core kernels, bf16"; }
  bool is_fused() const override { return true; }
  void parameters_changed() override { optimizer_.refresh_copy(); }
  void optimize(const AdamStep& step) override { optimizer_.step(step); }

  void act(const ActBatch& batch) override {
    ForwardArgs args = forward_args({kActor, kActor + 1}, batch.rows(), batch.observations, batch.active, batch.values);
    args.batch = batch;
    if (batch.values != nullptr) {
      args.wanted.end = kCritic + 1;
      args.records = {&records()[static_cast<std::size_t>(batch.step) * batch.rows()], records().size};
    }
    forward(args);
  }

  void estimate_values(const RolloutView& rollout) override {
    const std::size_t done = rollout.sample_count();
    forward(forward_args({kCritic, kCritic + 1}, rollout.observation_count() - rollout.sample_count(),
                         rollout.observations + done * rollout.observation_size, rollout.active + done,
                         rollout.values + done));
  }

  void compute_gradient(const RolloutView& rollout, const Minibatch& minibatch, float* gradient) override {
    const int partials = static_cast<int>(gradient_blocks_.x);
    gradient_(gradient_blocks_, {{view(kActor), view(kCritic)},
                                 shape_.heads,
                                 rollout,
                                 minibatch,
                                 shape_.parameters,
                                 partials > 1 ? block_sums_.data() : gradient});
    if (partials > 1) sum_partials(stream_, block_sums_.data(), partials, shape_.parameters + kLossTerms, gradient);
  }

 private:
  /// With as many warps as shared memory has room for.
  static ResidentKernel<ForwardArgs> forward_kernel(const Stream& stream) {
    const auto bytes = [](int warps) { return sizeof(ForwardShared<Size>) + warps * sizeof(ForwardRows<Size>); };
    static_assert(4 * sizeof(ForwardRows<Size>) <= sizeof(SharedTiles<Size>), "four fit wherever the gradient does");
    const int warps = bytes(kBlockThreads / kWarp) <= stream.shared_bytes() ? kBlockThreads / kWarp : 4;
    return {stream, fused_forward_kernel<Size>, warps * kWarp, bytes(warps)};
  }

  MlpView view(Net net) const {
    const std::vector<Layer>& layers = shape_.towers[net].layers;
    return {model_.parameters, optimizer_.rounded(), layers[0], layers[1], layers[2], shape_.activation};
  }

  ForwardArgs forward_args(IndexRange nets, int rows, const float* observations, const std::uint8_t* active,
                           float* values) const {
    return {{view(kActor), view(kCritic)}, nets, model_.normalizer, rows, observations, active, values, {}, {},
            shape_.deterministic()};
  }

  void forward(const ForwardArgs& args) const {
    forward_(forward_.blocks(args.rows, forward_.threads(), divide_up(args.wanted.size(), Size::kNets)), args);
  }

  const Stream& stream_;
  NetworkShape shape_;
  ModelView model_;
  Optimizer optimizer_;
  ResidentKernel<ForwardArgs> forward_;
  ResidentKernel<GradientArgs> gradient_;
  dim3 gradient_blocks_;
  Buffer<float> block_sums_;
};

}  // namespace

std::unique_ptr<Network> make_fused_network(Backend& backend, const Stream& stream, const NetworkShape& shape,
                                            ModelView model, NetworkLoad load) {
  if (shape.hidden.size() != 2 || shape.towers[kActor].layers.back().width() > kFusedOutputs) return nullptr;
  if (shape.agent_ids > 0 || shape.shared_layers || (shape.state_size > 0 && load.steps > 0)) return nullptr;
  std::unique_ptr<Network> network;
  const auto offer = [&]<class Size>(Size) {
    if (network || shape.observation_size > Size::kIn || std::ranges::max(shape.hidden) > Size::kWidth) return;
    if (!FusedNetwork<Size>::runs_on(stream)) return;
    network = std::make_unique<FusedNetwork<Size>>(backend, stream, shape, model, load);
  };
  offer(FusedSize<32, 64>{});
  offer(FusedSize<64, 64>{});
  offer(FusedSize<96, 64>{});  // the largest that fits the 99 kB of shared memory of a GeForce card
  offer(FusedSize<128, 64>{});
  offer(FusedSize<32, 128>{});
  offer(FusedSize<64, 128>{});
  offer(FusedSize<128, 128>{});
  return network;
}

}  // namespace shoal::kernels::cuda
