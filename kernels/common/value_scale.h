// Value normalisation: the critic learns targets in units of their recent mean and spread. When those move, its last
// layer is adjusted so that its predictions stay the same (PopArt; van Hasselt et al., 2016).
#pragma once

#include "common/network_shape.h"
#include "common/normalizer.h"
#include "common/rollout.h"

namespace shoal::kernels {

SHOAL_FN ValueScale value_scale_of(const Moments& targets) {
  return {static_cast<float>(targets.mean), shoal::sqrt(shoal::max(static_cast<float>(targets.variance), 1e-4f))};
}

struct RescaleValues {
  static constexpr double kLeastShare = 0.05;  // of one rollout in the moments, since returns drift as a policy learns

  const AdvantageSums* sums;
  Moments* targets;
  ValueScale* scale;
  float* parameters;
  Layer last;  // whose first output is the value

  SHOAL_FN void operator()() const {
    if (sums->count == 0) return;
    targets->merge({sums->count, sums->target / sums->count, sums->variance(sums->target, sums->target_squares)},
                   kLeastShare);
    const ValueScale before = *scale;
    const ValueScale after = *scale = value_scale_of(*targets);
    for (int i = 0; i < last.inputs; ++i) parameters[last.weights + i] *= before.spread / after.spread;
    parameters[last.biases] = (before.value_of(parameters[last.biases]) - after.mean) / after.spread;
  }
};

}  // namespace shoal::kernels
