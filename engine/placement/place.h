#pragma once

#include <shoal/placement.h>

#include "engine/placement/device_list.h"
#include "engine/placement/machine.h"

namespace shoal::engine {

/// A pure function. `device` is the key's text, and `threads` is empty for `auto`.
Placement place(const Machine& machine, const std::string& device, std::optional<int> threads = {});

/// The GPUs taken, or the CPU. Throws a failed placement's message.
DeviceList devices_of(const Placement& placement);

/// A CPU for each thread, from the affinity mask. Ranks that share a mask take different parts of it.
std::vector<int> cpus_to_pin(const Machine& machine, int threads);

}  // namespace shoal::engine
