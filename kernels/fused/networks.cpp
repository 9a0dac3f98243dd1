#include "kernels/fused/gradient.h"

#ifdef __CUDACC__
#include "kernels/fused/cuda/recurrent_network.cuh"
#endif

namespace shoal::kernels {

template <>
std::unique_ptr<Network> make_network<CompiledDevice>(Backend backend, ModelView model, NetworkLoad load) {
  const auto all_nets_in_use = [&](const auto& test) {
    const std::vector<Net>& nets = model.shape.nets;
    return std::all_of(nets.begin(), load.steps > 0 ? nets.end() : nets.begin() + 1, test);
  };
#ifdef __CUDACC__
  const std::optional<cuda::StreamedActor> actor = cuda::RecurrentNetwork::plan(model.shape);
  if (actor && may_multiply_in_bf16(cuda::CudaQueue::of(backend)))
    return std::make_unique<cuda::RecurrentNetwork>(backend, model, load, *actor);
  // Only MLPs keep their activations in bf16, since it would lose the small changes of a hidden state.
  if (!cuda::CudaQueue::of(backend).may_round() || !all_nets_in_use(std::mem_fn(&Net::is_mlp)))
    return std::make_unique<cuda::BlasNetwork<float>>(backend, model, load);
  if (const std::optional<int> size = cuda::FusedNetwork::size_for(backend, model.shape, load))
    return std::make_unique<cuda::FusedNetwork>(backend, model, load, *size);
  return std::make_unique<cuda::BlasNetwork<cuda::Bf16>>(backend, model, load);
#else
  if (all_nets_in_use(cpu::TileLayout::fits)) return std::make_unique<cpu::TileNetwork>(backend, model, load);
  return std::make_unique<LayeredNetwork<CpuDevice>>(backend, model, load);
#endif
}

}  // namespace shoal::kernels
