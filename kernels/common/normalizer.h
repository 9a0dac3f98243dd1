// Running normalisation of observations.
#pragma once

#include "common/prelude.h"

namespace shoal::kernels {

inline constexpr float kObservationClip = 10;

/// Fixed for an iteration, so that acting and learning see the same inputs.
struct Normalizer {
  float* mean;  // [observation_size + state_size]
  float* scale;
  float clip;

  template <class F>
  SHOAL_FN F apply(F observation, F its_mean, F its_scale) const {
    return shoal::clamp((observation - its_mean) * its_scale, -clip, clip);
  }
  SHOAL_FN float apply(float observation, int index) const { return apply(observation, mean[index], scale[index]); }
};

/// Of one value, over all samples so far.
struct Moments {
  double count = 0;
  double mean = 0;
  double variance = 1;

  /// NaN once the variance has overflowed, so that the check for values that are not finite sees it.
  SHOAL_FN float scale() const {
    const auto rounded = static_cast<float>(variance);
    return 1 / shoal::sqrt(rounded + 1e-8f) + 0 * rounded;
  }

  /// Chan, Golub and LeVeque's merge of two sets' moments. With a `least_share` for the new, older samples fade.
  SHOAL_FN void merge(const Moments& more, double least_share = 0) {
    const double gap = more.mean - mean;
    const double share = shoal::max(more.count / (count + more.count), least_share);
    *this = {count + more.count, mean + share * gap,
             (1 - share) * variance + share * more.variance + share * (1 - share) * gap * gap};
  }
};

/// Rows of values to take the moments of.
struct ObservedRows {
  int count, size;
  const float* values;         // [count][size]
  const std::uint8_t* active;  // [count]; null where all are

  SHOAL_FN bool counts(int row) const { return active == nullptr || active[row] != 0; }
};

/// Of one value over a rollout, less the normaliser's mean, which keeps single-precision partial sums accurate.
struct ShiftedSums {
  double count, sum, squares;
};

struct NormalizerUpdate {
  int size;
  const ShiftedSums* sums;  // [size]
  Moments* moments;         // [size]
  Normalizer normalizer;

  SHOAL_FN void apply(int index) const {
    const ShiftedSums& own = sums[index];
    if (own.count == 0) return;
    const double shifted_mean = own.sum / own.count;
    moments[index].merge({own.count, normalizer.mean[index] + shifted_mean,
                          shoal::max(own.squares / own.count - shifted_mean * shifted_mean, 0.0)});
    normalizer.mean[index] = static_cast<float>(moments[index].mean);
    normalizer.scale[index] = moments[index].scale();
  }
};

}  // namespace shoal::kernels
