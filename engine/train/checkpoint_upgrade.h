#pragma once

#include "engine/base/safetensors.h"

namespace shoal::engine {

/// Gives a version 1 checkpoint's tensors the names and layouts of version 2. Each environment has taken `steps` steps.
void upgrade_from_version_1(Safetensors& checkpoint, std::int64_t steps, int time_limit);
void upgrade_config_from_version_1(std::map<std::string, std::string>& config);

}  // namespace shoal::engine
