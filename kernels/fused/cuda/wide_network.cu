#include "kernels/device/cuda/elementwise.h"
#include "kernels/fused/cuda/wide_network.cuh"

namespace shoal::kernels::cuda {
namespace {

struct WideForwardKernel {
  WideForwardArgs args;

  __device__ __forceinline__ void operator()() const {
#if __CUDA_ARCH__ >= 800
    WideWarp warp(args.net, args.inputs);
    // Neighbouring groups of rows go to different blocks, so that the last round is spread over the whole card.
    const int stride = gridDim.x * blockDim.x / kWarp * kSide;
    for (int first = (warp_index() * gridDim.x + blockIdx.x) * kSide; first < args.rows; first += stride) {
      const int row = first + lane_index();
      const bool active = lane_index() < kSide && row < args.rows && args.active[row] != 0;
      if (!__any_sync(kAllLanes, active)) continue;
      warp.gather(active ? row : -1, nullptr);
      WideWarp::Hidden upper;
      const auto outputs = warp.forward<1>([](int, const Operand&) {}, upper).of_lane();
      if (active && args.values != nullptr) args.values[row] = outputs[0];
      if (active && args.values == nullptr) choose(args.batch, row, outputs, args.rule);
    }
#endif
  }
};

std::span<const Net> nets_in_use(const NetworkShape& shape, NetworkLoad load) {
  return std::span(shape.nets).first(load.steps > 0 ? 2 : 1);
}

int shared_bytes_for(const NetworkShape& shape, NetworkLoad load, int warps) {
  int most = 0;
  for (const Net& net : nets_in_use(shape, load)) most = std::max(most, WideNet(MlpView::of(net, {})).bytes(warps));
  return most;
}

int warps_that_fit(Backend backend, const NetworkShape& shape, NetworkLoad load) {
  const std::size_t room = CudaQueue::of(backend).shared_bytes();
  int warps = kWideWarps;
  while (warps > 0 && std::cmp_greater(shared_bytes_for(shape, load, warps), room)) --warps;
  return warps;
}

}  // namespace

bool WideNetwork::fits(Backend backend, const NetworkShape& shape, NetworkLoad load) {
  const auto is_within_limits = [](const Net& net) {
    return is_plain_mlp(net) && net.inputs <= kWideInputs && net.head.width() <= kWideOutputs &&
           std::max(net.layers[0].outputs, net.layers[1].outputs) <= kWideUnits;
  };
  return !load.has_turns() && !shape.shared_layers && std::ranges::all_of(nets_in_use(shape, load), is_within_limits) &&
         may_multiply_in_bf16(CudaQueue::of(backend)) && warps_that_fit(backend, shape, load) >= kFewestWideWarps;
}

WideNetwork::WideNetwork(Backend backend, ModelView model, NetworkLoad load)
    : Network(backend, model, load),
      warps_(warps_that_fit(backend, shape_, load)),
      shared_bytes_(shared_bytes_for(shape_, load, warps_)),
      forward_(CudaQueue::of(backend), std::type_identity<WideForwardKernel>{}, warps_ * kWarp, shared_bytes_) {
  model.parameters.keep_rounded(backend);
}

void WideNetwork::act(const ActBatch& batch) {
  forward({.net = net(kActor),
           .inputs = Inputs(shape_, kActor, model_.normalizer, batch.observations),
           .rows = batch.rows(),
           .active = batch.active,
           .values = nullptr,
           .batch = batch,
           .rule = shape_.action_rule()});
}

void WideNetwork::estimate_values(const Rollout& rollout) {
  forward({.net = net(kCritic),
           .inputs = inputs(kCritic, rollout),
           .rows = rollout.observation_count(),
           .active = rollout.active,
           .values = rollout.values});
}

void WideNetwork::forward(const WideForwardArgs& args) const {
  forward_(forward_.blocks(args.rows, warps_ * kSide, 1), args);
}

}  // namespace shoal::kernels::cuda
