#include "cpu/layers.h"
#include "cpu/network.h"
#include "layered/ddpg.h"
#include "layered/recurrent.h"

namespace shoal::kernels::cpu {

std::unique_ptr<Network> make_recurrent_network(Backend& backend, int threads, const NetworkShape& shape,
                                                ModelView model, NetworkLoad load) {
  return std::make_unique<layered::RecurrentNetwork<Layers>>(backend, Layers(threads, shape), shape, model, load);
}

std::unique_ptr<DdpgKernels> make_ddpg_kernels(Backend& backend, int threads, const NetworkShape& shape,
                                               const DdpgView& view) {
  return std::make_unique<layered::LayeredDdpg<Layers>>(backend, Layers(threads, shape), shape, view);
}

}  // namespace shoal::kernels::cpu
