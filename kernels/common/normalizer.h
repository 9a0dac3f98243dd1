// Running normalisation of observations.
#pragma once

#include "common/prelude.h"

namespace shoal::kernels {

inline constexpr float kObservationClip = 10;

/// Fixed for an iteration, so that acting and learning see the same inputs.
struct Normalizer {
  float* mean;   // [size]
  float* scale;  // [size]
  float clip;

  template <class F>
  SHOAL_FN F apply(F observation, F its_mean, F its_scale) const {
    return shoal::clamp((observation - its_mean) * its_scale, -clip, clip);
  }
  SHOAL_FN float apply(float observation, int index) const { return apply(observation, mean[index], scale[index]); }
};

/// Of one value of the observation, over all samples so far.
struct Moments {
  double count = 0;
  double mean = 0;
  double variance = 1;

  SHOAL_FN float scale() const { return 1 / shoal::sqrt(static_cast<float>(variance) + 1e-8f); }
};

/// Of one value over a rollout, less the normaliser's mean, which keeps single-precision partial sums accurate.
struct ShiftedSums {
  double sum, squares;
};

struct NormalizerUpdate {
  int size;
  const double* count;      // samples in the sums
  const ShiftedSums* sums;  // [size]
  Moments* moments;         // [size]
  Normalizer normalizer;

  /// Chan, Golub and LeVeque's merge of two sets' moments.
  SHOAL_FN void apply(int index) const {
    if (*count == 0) return;
    Moments& all = moments[index];
    const double shifted_mean = sums[index].sum / *count;
    const double variance = shoal::max(sums[index].squares / *count - shifted_mean * shifted_mean, 0.0);
    const double gap = normalizer.mean[index] + shifted_mean - all.mean;
    const double share = *count / (all.count + *count);
    all = {all.count + *count, all.mean + share * gap,
           (1 - share) * all.variance + share * variance + share * (1 - share) * gap * gap};
    normalizer.mean[index] = static_cast<float>(all.mean);
    normalizer.scale[index] = all.scale();
  }
};

}  // namespace shoal::kernels
