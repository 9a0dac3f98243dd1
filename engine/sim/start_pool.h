#pragma once

#include "engine/sim/environment.h"

namespace shoal::engine {

/// Reads `start_states`: a JSON list of states, each an object with the same names of state as its keys.
void read_start_pool(Section& section, Environment& env, Setup& setup);

}  // namespace shoal::engine
