// From the GPUs that CUDA reports to those that this job may use.
#pragma once

#include <shoal/placement.h>

#include "devices/machine.h"

namespace shoal::devices {

/// Fills in `reported` and `visible`, with notes.
void discover(const Machine& machine, Placement& placement);

/// The cause and the cure, where nothing is visible.
std::string why_no_gpu(const Machine& machine, const Placement& placement);

enum class Code { kNone, kPtx, kMachine };

/// The best code for the card that a build for `architectures`, as CMake names them, holds.
Code code_for(const std::string& architectures, int capability);

/// Tells a machine's GPUs apart in every process, whatever its mask. The MIG slices of a card have separate memories.
struct GpuIdentity {
  std::int64_t card = 0;  // its PCI address, by which NCCL goes
  std::string memory = {};
};

GpuIdentity identify_gpu(const Machine& machine, int ordinal);

}  // namespace shoal::devices
