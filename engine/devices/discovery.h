// From the GPUs that CUDA reports to those that this job may use.
#pragma once

#include <shoal/placement.h>

#include "devices/machine.h"

namespace shoal::devices {

/// Fills in `reported` and `visible`, with notes.
void discover(const Machine& machine, Placement& placement);

/// The cause and the cure, where nothing is visible.
std::string why_no_gpu(const Machine& machine, const Placement& placement);

/// Whether a build for `architectures`, as CMake names them, holds code that the card can run.
bool can_run(const std::string& architectures, int capability);

}  // namespace shoal::devices
