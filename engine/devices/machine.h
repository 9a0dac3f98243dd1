#pragma once

#include "cuda/cuda_backend.h"
#include "devices/host.h"
#include "devices/launch.h"

namespace shoal::devices {

/// Everything that placement depends on, besides the request.
struct Machine {
  kernels::cuda::Report cuda;
  Variables variables;
  Launch launch = recognize_launch(variables);
  Cpus cpus = {};
  std::string nccl_problem = {};  // why NCCL is missing, or empty
  bool needs_nccl = true;         // if it takes several GPUs, since they sum their gradients
};

/// Asking CUDA takes a moment and fixes CUDA_VISIBLE_DEVICES for the process, so a run on the CPU does without.
Machine survey_machine(bool ask_cuda);

}  // namespace shoal::devices
