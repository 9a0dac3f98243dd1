#pragma once

#include "kernels/sim/actions.h"

namespace shoal::kernels::cpu {

/// Gives the rows uniformly random legal actions.
void act_uniformly(const ActBatch& batch, IndexRange rows);

}  // namespace shoal::kernels::cpu
