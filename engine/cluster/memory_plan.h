// How much memory a job needs and has, worked out before any is allocated.
#pragma once

#include "engine/cluster/dry_run.h"
#include "engine/cluster/job.h"

namespace shoal::engine {

/// Constructs and destroys, on a DryRun, all that a device holds. Its arguments include the shards and `num_envs`.
using Footprint = std::function<void(DryRun&, const std::vector<kernels::IndexRange>&, int)>;

/// Returns `num_envs`, or for `auto` as many environments as fill the devices and fit on every rank. Refuses a count
/// that does not fit. Every rank must call it.
int plan_envs(Job& job, const Settings& settings, const Footprint& footprint);

/// How many of `wanted` environments fit at once, for work that can take them in turns. Throws if none fits.
int envs_at_once(Job& job, int wanted, const Footprint& footprint);

/// Where `ulimit` bounds the address space, starts the calling thread's OpenMP threads, so that the plan counts their
/// stacks. Throws if the stacks do not fit, since OpenMP would end the process.
void reserve_threads(int threads);

}  // namespace shoal::engine
