#pragma once

#include "backend.h"

namespace shoal::kernels::cpu {

std::unique_ptr<Network> make_network(Backend& backend, int threads, const NetworkShape& shape, ModelView model,
                                      NetworkLoad load);

}  // namespace shoal::kernels::cpu
