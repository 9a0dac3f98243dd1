#include "kernels/fused/gradient.h"

#ifdef __CUDACC__
#include "kernels/fused/cuda/recurrent_network.cuh"
#endif

namespace shoal::kernels {

#ifdef __CUDACC__
template <class T>
std::unique_ptr<Network> make_blas_network(Backend backend, ModelView model, NetworkLoad load) {
  const std::optional<cuda::StreamedActor> actor = cuda::StreamedActor::plan(model.shape);
  if (actor && may_multiply_in_bf16(cuda::CudaQueue::of(backend)))
    return std::make_unique<cuda::RecurrentNetwork<T>>(backend, model, load, *actor);
  return std::make_unique<cuda::BlasNetwork<T>>(backend, model, load);
}
#endif

template <>
std::unique_ptr<Network> make_network<CompiledDevice>(Backend backend, ModelView model, NetworkLoad load) {
  const auto all_nets_in_use = [&](const auto& test) {
    const std::vector<Net>& nets = model.shape.nets;
    return std::all_of(nets.begin(), load.steps > 0 ? nets.end() : nets.begin() + 1, test);
  };
#ifdef __CUDACC__
  const cuda::CudaQueue& queue = cuda::CudaQueue::of(backend);
  const auto takes_bf16 = [&](const LayerShape& layer) {
    const LayerKind* kind = layer_kind(layer.spec.kind);
    return kind != nullptr && kind->takes_bf16 &&
           (layer.states.empty() || cuda::can_fuse_recurrence(queue, layer.outputs));
  };
  if (!queue.may_round() ||
      !all_nets_in_use([&](const Net& net) { return std::ranges::all_of(net.layers, takes_bf16); }))
    return make_blas_network<float>(backend, model, load);
  if (const std::optional<int> size = cuda::FusedNetwork::size_for(backend, model.shape, load))
    return std::make_unique<cuda::FusedNetwork>(backend, model, load, *size);
  if (cuda::WideNetwork::fits(backend, model.shape, load))
    return std::make_unique<cuda::WideNetwork>(backend, model, load);
  return make_blas_network<cuda::Bf16>(backend, model, load);
#else
  // A network that only acts stays in fp32, so that saved weights score alike on processors with and without bf16.
  const Backend own{load.steps > 0 ? backend.queue : cpu::CpuQueue::of(backend).in_fp32(), backend.allocator};
  if (all_nets_in_use(cpu::TileLayout::fits)) return std::make_unique<cpu::TileNetwork>(own, model, load);
  return std::make_unique<LayeredNetwork<CpuDevice>>(own, model, load);
#endif
}
SHOAL_OFFER(make_network)

}  // namespace shoal::kernels
