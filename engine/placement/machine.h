#pragma once

#include "engine/base/host.h"
#include "engine/placement/launch.h"
#include "kernels/device/cuda/gpus.h"

namespace shoal::engine {

/// Everything that placement depends on, besides the request.
struct Machine {
  kernels::cuda::Report cuda;
  Variables variables;
  Launch launch = recognize_launch(variables);
  Cpus cpus = {};
  std::string nccl_problem = {};  // why NCCL is missing, or empty
  bool needs_nccl = true;         // whether several GPUs would have to sum their gradients
};

}  // namespace shoal::engine
