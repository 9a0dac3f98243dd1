// These keep their activations in fp32: bf16 would lose a memory's small changes, and the gaps between large values.
#include "cuda/layers.cuh"
#include "cuda/networks.h"
#include "layered/ddpg.h"
#include "layered/recurrent.h"

namespace shoal::kernels::cuda {

using Device = Layers<float>;

std::unique_ptr<Network> make_recurrent_network(Backend& backend, const Stream& stream, const Blas& blas, bool tf32,
                                                const NetworkShape& shape, ModelView model, NetworkLoad load) {
  return std::make_unique<layered::RecurrentNetwork<Device>>(
      backend, Device(backend, stream, blas, tf32, shape, model.parameters), shape, model, load);
}

std::unique_ptr<DdpgKernels> make_ddpg_kernels(Backend& backend, const Stream& stream, const Blas& blas, bool tf32,
                                               const NetworkShape& shape, const DdpgView& view) {
  return std::make_unique<layered::LayeredDdpg<Device>>(
      backend, Device(backend, stream, blas, tf32, shape, view.model.parameters), shape, view);
}

}  // namespace shoal::kernels::cuda
