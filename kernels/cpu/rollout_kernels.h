#pragma once

#include "backend.h"

namespace shoal::kernels::cpu {

std::unique_ptr<RolloutKernels> make_rollout_kernels(int threads, int widest);

}  // namespace shoal::kernels::cpu
