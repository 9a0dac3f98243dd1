#pragma once

#include <array>

#include "config/policy_settings.h"

namespace shoal::config {

/// The keys that saved weights settle.
inline constexpr std::array kNetworkKeys{"hidden",        "activation",     "normalize_observations",
                                         "agent_id",      "central_critic", "normalize_values",
                                         "shared_layers", "gru_size",       "twin_critics"};

/// For a policy whose team, mode, algorithm and loaded weights are known. Refuses weights that do not fit it.
learn::Architecture read_architecture(Section& section, const PolicySettings& policy, const PolicyContext& context);

}  // namespace shoal::config
