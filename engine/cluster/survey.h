#pragma once

#include "engine/placement/machine.h"

namespace shoal::engine {

/// Queries the operating system, and if `ask_cuda` also CUDA and NCCL.
Machine survey_machine(bool ask_cuda);

}  // namespace shoal::engine
