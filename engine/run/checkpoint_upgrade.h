#pragma once

#include "run/safetensors.h"

namespace shoal::run {

/// Gives the tensors of a checkpoint of version 1 the names and layouts of version 2.
void upgrade_from_version_1(Safetensors& checkpoint);

}  // namespace shoal::run
