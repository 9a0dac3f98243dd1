// Finds which of the GPUs that CUDA reports this job may use.
#pragma once

#include <shoal/placement.h>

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

/// Fills in the placement's `reported` and `visible_devices`, and adds to its `notes`.
void discover(const Machine& machine, Placement& placement);

/// The cause and the fix, for a placement with no visible GPU.
std::string why_no_gpu(const Machine& machine, const Placement& placement);

enum class Code { kNone, kPtx, kMachine };

/// The best kind of code that a build for `architectures` (as CMake names them) holds for a card of that capability.
Code code_for(const std::string& architectures, int capability);

/// Identifies a GPU in any process, whatever CUDA_VISIBLE_DEVICES says. A card's MIG slices have separate memories.
struct GpuIdentity {
  std::int64_t card = 0;  // its PCI address, by which NCCL tells cards apart
  std::string memory = {};
};

GpuIdentity identify_gpu(const Machine& machine, int ordinal);

}  // namespace shoal::engine
