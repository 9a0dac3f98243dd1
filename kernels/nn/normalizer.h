// Running normalisation of observations.
#pragma once

#include "kernels/device/device.h"
#include "kernels/device/vectors.h"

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

/// The running mean and variance of one input, over all samples so far.
struct Moments {
  double count = 0;
  double mean = 0;
  double variance = 1;

  /// The variance that an input is normalised by, and that a weights file holds. An input that has never varied is
  /// left unscaled, and a rare flag stays within 5, so that neither saturates the network when it does change.
  SHOAL_FN double scaling_variance() const {
    constexpr double kNoise = 1e-15;  // less than a float's rounding
    constexpr double kLeastOfFlag = 1.0 / 25;
    if (variance < kNoise * (1 + mean * mean)) return 1;
    const double gap = variance - mean * (1 - mean);  // 0 for values that are all 0 or 1
    return gap * gap < 1e-6 * variance * variance ? shoal::max(variance, kLeastOfFlag) : variance;
  }

  /// Chan, Golub and LeVeque's merge of two sets' moments. `more` has a weight of at least `least_share`.
  SHOAL_FN void merge(const Moments& more, double least_share = 0) {
    const double gap = more.mean - mean;
    const double share = shoal::max(more.count / (count + more.count), least_share);
    *this = {count + more.count, mean + share * gap,
             (1 - share) * variance + share * more.variance + share * (1 - share) * gap * gap};
  }
};

/// NaN once the variance has overflowed, so that the check for values that are not finite sees it.
SHOAL_FN float scale_for(double variance) {
  const auto rounded = static_cast<float>(variance);
  return 1 / shoal::sqrt(rounded + 1e-8f) + 0 * rounded;
}

/// Sums of one input over a rollout, which threads, shards and ranks can add. The samples are taken in short runs. The
/// variance within runs is kept apart from the variance between their means, which avoids cancellation when the mean is
/// far from 0.
struct ShiftedSums {
  /// For a run whose `sum` and `squares` are of deviations from its `first` sample. `shift` is the same for all runs.
  SHOAL_FN static ShiftedSums of_run(int count, float first, float sum, float squares, float shift) {
    if (count == 0) return {};
    const float mean = sum / to_float(count);
    const double offset = static_cast<double>(first) - shift + mean;
    return {static_cast<double>(count), count * offset, count * offset * offset, squares - sum * mean};
  }

  SHOAL_FN Moments moments(float shift) const {
    constexpr double kRounding = 1e-13;
    const double offset = offsets / count;
    const double between = offset_squares / count - offset * offset;
    const bool is_constant = deviation_squares == 0 && between <= kRounding * offset * offset;
    return {count, shift + offset, is_constant ? 0 : shoal::max(deviation_squares / count + between, 0.0)};
  }

  double count;
  double offsets, offset_squares;  // sums over the samples of (run's mean - shift), and of its square
  double deviation_squares;        // the sum over the samples of (sample - run's mean)^2
};

/// Takes the sums of each column over the active rows. `shift` and `sums` are [rows.size].
using SumColumns = std::function<void(const ActiveRows& rows, const float* shift, ShiftedSums* sums)>;

template <class D>
SumColumns make_column_sums(Backend backend, int most_rows, int widest);

/// Gives a value of each entity in a set the mean of its sums over them all, so that all are normalised alike. An
/// entity's presence gets the sums of a standard normal value, which leave it as it is. An index is one value of an
/// entity.
struct PoolSums {
  ShiftedSums* sums;  // by input
  EntitySet set;
  int count = set.size;

  SHOAL_FN void operator()(int index) const {
    ShiftedSums* first = sums + set.first + index;
    ShiftedSums total{};
    for (std::ptrdiff_t entity = 0; entity < set.count; ++entity) total = add_sums(total, first[entity * set.size]);
    if (index == set.presence) total = {total.count, 0, 0, total.count};
    const double share = 1.0 / set.count;
    for (std::ptrdiff_t entity = 0; entity < set.count; ++entity)
      first[entity * set.size] = {total.count / set.count, total.offsets * share, total.offset_squares * share,
                                  total.deviation_squares * share};
  }
};

/// Merges a rollout's sums into each input's moments, and updates the normaliser.
struct NormalizerUpdate {
  const ShiftedSums* sums;  // by input
  Moments* moments;         // by input
  Normalizer normalizer;
  int count;

  SHOAL_FN void operator()(int index) const {
    if (sums[index].count == 0) return;
    const Moments rollout = sums[index].moments(normalizer.mean[index]);
    Moments& all = moments[index];
    // Loaded weights give a constant input a variance of 1, which must not decay while the input stays constant.
    const bool stays_unscaled = all.count > 0 && all.variance == 1 && rollout.variance == 0 &&
                                static_cast<float>(rollout.mean) == normalizer.mean[index];
    all.merge(rollout);
    if (stays_unscaled) all.variance = 1;
    normalizer.mean[index] = static_cast<float>(all.mean);
    normalizer.scale[index] = scale_for(all.scaling_variance());
  }
};

}  // namespace shoal::kernels
