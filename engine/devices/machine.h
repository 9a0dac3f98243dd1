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
  std::string nccl_problem = {};  // why several GPUs cannot work together, or empty
};

/// Asking CUDA takes a moment and fixes CUDA_VISIBLE_DEVICES for the process, so a run on the CPU does without.
Machine survey_machine(bool ask_cuda);

}  // namespace shoal::devices
