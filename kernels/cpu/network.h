#pragma once

#include "backend.h"

namespace shoal::kernels::cpu {

std::unique_ptr<Network> make_network(Backend& backend, int threads, const NetworkShape& shape, ModelView model,
                                      NetworkLoad load);

std::unique_ptr<Network> make_recurrent_network(Backend& backend, int threads, const NetworkShape& shape,
                                                ModelView model, NetworkLoad load);

std::unique_ptr<DdpgKernels> make_ddpg_kernels(Backend& backend, int threads, const NetworkShape& shape,
                                               const DdpgView& view);

}  // namespace shoal::kernels::cpu
