#pragma once

#include "backend.h"

namespace shoal::kernels::cpu {

std::unique_ptr<RolloutKernels> make_rollout_kernels(int threads, int observation_size);

}  // namespace shoal::kernels::cpu
