#pragma once

#include "sim/environment.h"

namespace shoal::sim {

/// Reads `start_states`: a JSON list of states, each an object that gives the same named state.
void read_start_pool(config::Section& section, Environment& env, Setup& setup);

}  // namespace shoal::sim
