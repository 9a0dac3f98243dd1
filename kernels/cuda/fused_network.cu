#include "cuda/elementwise.h"
#include "cuda/fused_forward.cuh"
#include "cuda/fused_gradient.cuh"
#include "cuda/networks.h"

namespace shoal::kernels::cuda {
namespace {

static_assert(kLossTerms % 2 == 0, "blocks write their sums in aligned pairs");

/// A kernel whose blocks stay resident and loop, so that each loads the weights once.
template <class... Parameters>
class ResidentKernel {
 public:
  ResidentKernel(const Stream& stream, void (*kernel)(Parameters...), int threads, std::size_t shared_bytes)
      : stream_(stream), kernel_(kernel), threads_(threads), shared_bytes_(shared_bytes) {
    const DeviceScope scope(stream.ordinal());
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, static_cast<int>(shared_bytes)),
          "reserve shared memory");
    check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident_, kernel, threads, shared_bytes), "size a launch");
  }

  int blocks(int items, int per_block) const {
    return plan_blocks(items, per_block, stream_.multiprocessors(), std::max(resident_, 1));
  }
  void operator()(int blocks, const Parameters&... arguments) const {
    launch(stream_, kernel_, {dim3(blocks), dim3(threads_), shared_bytes_}, arguments...);
  }

 private:
  const Stream& stream_;
  void (*kernel_)(Parameters...);
  int threads_;
  std::size_t shared_bytes_;
  int resident_ = 0;
};

template <int kIn, int kOut>
class FusedNetwork final : public Network {
 public:
  static bool runs_on(const Stream& stream) {
    const DeviceScope scope(stream.ordinal());
    cudaFuncAttributes attributes{};
    check(cudaFuncGetAttributes(&attributes, fused_gradient_kernel<kIn, kOut>), "load a kernel");
    return attributes.ptxVersion >= 80 && sizeof(GradientShared<kIn, kOut>) <= stream.shared_bytes();
  }

  FusedNetwork(Backend& backend, const Stream& stream, const NetworkShape& shape, ModelView model, NetworkLoad load)
      : stream_(stream),
        shape_(shape),
        model_(model),
        optimizer_(backend, stream, model.parameters, shape.parameters, true),
        act_(stream, fused_forward_kernel<kIn, kOut, ChooseActions>, kForwardRows, sizeof(ForwardShared<kIn, kOut>)),
        value_(stream, fused_forward_kernel<kIn, kSide, StoreValues>, kForwardRows, sizeof(ForwardShared<kIn, kSide>)),
        gradient_(stream, fused_gradient_kernel<kIn, kOut>, kGradientWarps * kWarp, sizeof(GradientShared<kIn, kOut>)),
        gradient_blocks_(gradient_.blocks(load.minibatch_size, kTileSamples)),
        records_(backend, static_cast<std::size_t>(load.observations) * padded(shape.observation_size)),
        block_sums_(backend, gradient_blocks_ > 1 ? gradient_blocks_ * (shape.parameters + kLossTerms) : 0) {}

  std::string description() const override { return "fused tensor-core kernels, bf16"; }
  void parameters_changed() override { optimizer_.refresh_copy(); }
  void optimize(const AdamStep& step) override { optimizer_.step(step); }

  void act(const ActBatch& batch) override {
    act_(act_.blocks(batch.rows(), kForwardRows),
         {view(kActor), model_.normalizer, batch.rows(), batch.observations, batch.active, nullptr, 0},
         {batch, shape_.deterministic()});
  }

  void estimate_values(const RolloutView& rollout) override {
    const int rows = rollout.observation_count();
    value_(value_.blocks(rows, kForwardRows),
           {view(kCritic), model_.normalizer, rows, rollout.observations, rollout.active, records_.data(),
            rollout.sample_count()},
           {rollout.values});
  }

  void compute_gradient(const RolloutView& rollout, const Minibatch& minibatch, float* gradient) override {
    const bool alone = gradient_blocks_ == 1;
    gradient_(gradient_blocks_, {view(kActor), view(kCritic), shape_.heads, rollout, minibatch, records_.data(),
                                 shape_.parameters, alone ? gradient : block_sums_.data()});
    if (!alone) sum_partials(stream_, block_sums_.data(), gradient_blocks_, shape_.parameters + kLossTerms, gradient);
  }

 private:
  MlpView view(Net net) const {
    const std::vector<Layer>& layers = shape_.towers[net].layers;
    return {model_.parameters, optimizer_.rounded(), layers[0], layers[1], layers[2], shape_.activation};
  }

  const Stream& stream_;
  NetworkShape shape_;
  ModelView model_;
  Optimizer optimizer_;
  ResidentKernel<ForwardArgs, ChooseActions> act_;
  ResidentKernel<ForwardArgs, StoreValues> value_;
  ResidentKernel<GradientArgs> gradient_;
  int gradient_blocks_;
  Buffer<Bf16> records_;
  Buffer<float> block_sums_;
};

}  // namespace

std::unique_ptr<Network> make_fused_network(Backend& backend, const Stream& stream, const NetworkShape& shape,
                                            ModelView model, NetworkLoad load) {
  if (shape.hidden.size() != 2 || std::max(shape.hidden[0], shape.hidden[1]) > kFusedWidth) return nullptr;
  if (shape.agent_ids > 0 || shape.shared_layers || (shape.state_size > 0 && load.observations > 0)) return nullptr;
  std::unique_ptr<Network> network;
  const auto offer = [&]<int kIn, int kOut>() {
    if (network || shape.observation_size > kIn || shape.towers[kActor].layers.back().width() > kOut) return;
    if (!FusedNetwork<kIn, kOut>::runs_on(stream)) return;
    network = std::make_unique<FusedNetwork<kIn, kOut>>(backend, stream, shape, model, load);
  };
  offer.operator()<32, 16>();
  offer.operator()<32, 32>();
  offer.operator()<64, 16>();
  offer.operator()<64, 32>();
  return network;
}

}  // namespace shoal::kernels::cuda
