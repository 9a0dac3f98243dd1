// Picks a policy's algorithm, and reads the keys that follow from it.
#pragma once

#include "engine/settings/policy_settings.h"

namespace shoal::engine {

/// For a policy whose agent set, mode and loaded weights are known. Refuses weights that do not fit it.
void read_algorithm(Section& section, const PolicyContext& context, PolicySettings& policy);

/// The keys of a policy whose values saved weights fix, for any algorithm.
std::vector<std::string> keys_in_weights();

}  // namespace shoal::engine
