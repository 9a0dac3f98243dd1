#pragma once

#include "engine/algorithms/algorithm.h"

namespace shoal::engine {

/// Reads the keys that shape the networks of every algorithm, for a policy that drives `agents` agents.
void read_network_keys(const PolicyKeys& keys, int agents);
/// Call it after the algorithm has read its keys. `rollout_steps` is 0 for a policy that does not learn.
void expect_sound_network(const PolicyKeys& keys, int rollout_steps);

}  // namespace shoal::engine
