#include "kernels/fused/cuda/fused_network.cuh"

namespace shoal::kernels::cuda {

std::optional<int> FusedNetwork::size_for(Backend backend, const NetworkShape& shape, NetworkLoad load) {
  if (shape.agent_ids > 0 || shape.shared_layers || (shape.state_size > 0 && load.steps > 0)) return {};
  int widest = 0;
  for (const Net& net : std::span(shape.nets).first(load.steps > 0 ? 2 : 1)) {
    if (!net.is_mlp() || net.layers.size() != 2 || net.head.width() > kFusedOutputs) return {};
    if (!as_fast(net.layers[0].activation) || net.layers[1].activation != net.layers[0].activation) return {};
    widest = std::max({widest, net.layers[0].outputs, net.layers[1].outputs});
  }
  const CudaQueue& queue = CudaQueue::of(backend);
  const DeviceScope scope(queue.ordinal());
  std::optional<int> found;
  for_each_fused_size([&, number = -1]<class Size>(Size) mutable {
    ++number;
    if (found || shape.observation_size > Size::kIn || widest > Size::kWidth) return;
    cudaFuncAttributes attributes{};
    check(cudaFuncGetAttributes(&attributes, fused_forward_kernel<Size>), "load a kernel");
    if (attributes.ptxVersion >= 80 && sizeof(GradientShared<Size>) <= queue.shared_bytes()) found = number;
  });
  return found;
}

FusedNetwork::FusedNetwork(Backend backend, ModelView model, NetworkLoad load, int size)
    : Network(backend, model, load,
              round_up(1 + padded(model.shape.observation_size) / kRowPadding, 2)),  // whole 32-byte sectors
      size_(size) {
  model.parameters.keep_rounded(backend);
  with_size([&]<class Size>(Size) {
    const CudaQueue& queue = CudaQueue::of(backend);
    const auto bytes = [](int warps) { return sizeof(ForwardShared<Size>) + warps * sizeof(ForwardRows<Size>); };
    static_assert(4 * sizeof(ForwardRows<Size>) <= sizeof(SharedTiles<Size>), "four fit wherever the gradient does");
    const int warps = bytes(kBlockThreads / kWarp) <= queue.shared_bytes() ? kBlockThreads / kWarp : 4;
    forward_.emplace(queue, fused_forward_kernel<Size>, warps * kWarp, bytes(warps));
    nets_per_block_ = Size::kNets;
  });
}

void FusedNetwork::act(const ActBatch& batch) {
  ForwardArgs args = forward_args({kActor, kActor + 1}, batch.rows(), batch.observations, batch.active, batch.values);
  args.batch = batch;
  if (batch.values != nullptr) {
    args.wanted.end = kCritic + 1;
    args.records = {&records().at(static_cast<std::size_t>(batch.step) * batch.rows()), records().size};
  }
  forward(args);
}

void FusedNetwork::estimate_values(const Rollout& rollout) {
  const std::size_t done = rollout.sample_count();
  forward(forward_args({kCritic, kCritic + 1}, rollout.observation_count() - rollout.sample_count(),
                       rollout.observations + done * rollout.observation_size, rollout.active + done,
                       rollout.values + done));
}

MlpView FusedNetwork::view(int index) const {
  const Net& net = shape_.nets[load_.steps > 0 ? index : kActor];  // a network that only acts may have any critic
  return {.parameters = model_.parameters.values,
          .rounded = reinterpret_cast<const Bf16*>(model_.parameters.rounded.data()),
          .first = net.layers[0].linears[0],
          .second = net.layers[1].linears[0],
          .last = net.head,
          .activation = *as_fast(net.layers[0].activation)};
}

ForwardArgs FusedNetwork::forward_args(IndexRange nets, int rows, const float* observations, const std::uint8_t* active,
                                       float* values) const {
  return {{view(kActor), view(kCritic)}, nets, model_.normalizer, rows, observations, active, values, {}, {},
          shape_.deterministic()};
}

void FusedNetwork::forward(const ForwardArgs& args) const {
  (*forward_)(forward_->blocks(args.rows, forward_->threads(), divide_up(args.wanted.size(), nets_per_block_)), args);
}

}  // namespace shoal::kernels::cuda
