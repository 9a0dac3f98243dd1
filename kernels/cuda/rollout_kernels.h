#pragma once

#include "backend.h"
#include "cuda/stream.h"

namespace shoal::kernels::cuda {

std::unique_ptr<RolloutKernels> make_rollout_kernels(Backend& backend, const Stream& stream, int rows, int steps,
                                                     int widest);

}  // namespace shoal::kernels::cuda
