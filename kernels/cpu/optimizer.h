// The passes over all parameters that follow each minibatch.
#pragma once

#include "common/adam.h"

namespace shoal::kernels::cpu {

/// Adds `count` vectors of `size`, which lie `stride` apart, to `total` in order.
void add_slices(int threads, const float* slices, int count, std::size_t stride, int size, float* total);

void take_adam_step(int threads, const AdamStep& step);

}  // namespace shoal::kernels::cpu
