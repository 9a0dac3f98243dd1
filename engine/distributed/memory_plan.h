// How much memory a job needs, worked out before any is allocated.
#pragma once

#include "backend.h"

namespace shoal::distributed {

/// Constructs, and drops again, all that a device holds for those shards of that many environments.
using Footprint = std::function<void(kernels::Backend&, const std::vector<kernels::IndexRange>&, int)>;

/// Runs `footprint` against a stand-in for the back end that only counts, so the figure cannot drift from the code.
std::uint64_t bytes_needed(kernels::Backend& backend, const Footprint& footprint,
                           const std::vector<kernels::IndexRange>& shards, int num_envs);

/// The largest count in [least, most] that fits, or 0. `fits` holds up to some count, and not beyond.
int largest_that_fits(int least, int most, const std::function<bool(int)>& fits);

}  // namespace shoal::distributed
