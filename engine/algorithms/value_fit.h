#pragma once

#include "kernels/device/device.h"
#include "kernels/nn/normalizer.h"

namespace shoal::engine {

/// Sums over samples of a critic's targets and of its errors, which are PPO's advantages. They are doubles, since the
/// squares of returns far from 0 would swamp their variance in single precision.
struct ValueFit {
  SHOAL_FN void add(double error, double target) {
    *this = kernels::add_sums(*this, {1, error, error * error, target, target * target});
  }

  SHOAL_FN kernels::Moments error_moments() const { return moments(errors, error_squares); }
  SHOAL_FN kernels::Moments target_moments() const { return moments(targets, target_squares); }
  double explained_variance() const {
    const double total = target_moments().variance;
    return total > 0 ? 1 - error_moments().variance / total : 0;
  }

  SHOAL_FN kernels::Moments moments(double sum, double squares) const {
    if (count == 0) return {0, 0, 0};
    return {count, sum / count, shoal::max(squares / count - (sum / count) * (sum / count), 0.0)};
  }

  double count, errors, error_squares, targets, target_squares;
};

/// Returns the sums at one index of a batch, and clears them.
struct TakeFit {
  ValueFit* fits;

  SHOAL_FN ValueFit operator()(int index) const {
    const ValueFit fit = fits[index];
    fits[index] = {};
    return fit;
  }
};

/// The mean and standard deviation that turn a critic's output into a value.
struct ValueScale {
  SHOAL_FN static ValueScale of(const kernels::Moments& targets) {
    return {static_cast<float>(targets.mean), shoal::sqrt(shoal::max(static_cast<float>(targets.variance), 1e-4f))};
  }
  SHOAL_FN float value_of(float output) const { return mean + deviation * output; }

  float mean = 0;
  float deviation = 1;
};

}  // namespace shoal::engine
