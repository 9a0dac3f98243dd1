// Diagonal Gaussians. A net's outputs are `size` means, then as many log standard deviations, in units where the
// action's bounds are -1 and 1.
//
// The environment gets a draw clipped to the bounds, but the loss takes the density of the draw itself. Clipping is
// thus part of the environment, and the policy gradient stays unbiased.
#pragma once

#include "kernels/nn/categorical.h"

namespace shoal::kernels {

inline constexpr float kHalfLogTwoPi = 0.918938533f;

/// The log-density of a value that lies `deviations` standard deviations from the mean.
template <class F>
SHOAL_FN F log_density(F deviations, F log_std) {
  return -0.5f * deviations * deviations - log_std - kHalfLogTwoPi;
}

/// Draws each value, or takes its mean, and calls `choose(index, draw)`. Returns their log-density.
template <class F, int kStride, class Choose>
SHOAL_FN F draw_gaussian(Outputs<F, kStride> outputs, int size, bool greedy, RandomStream<IntOf<F>>& random,
                         const Choose& choose) {
  F log_prob{};
  SHOAL_KEEP_LOOP
  for (int i = 0; i < size; ++i) {
    const F deviations = greedy ? F{} : random.normal();
    choose(i, outputs[i] + fast_exp(outputs[size + i]) * deviations);
    log_prob += log_density(deviations, outputs[size + i]);
  }
  return log_prob;
}

template <class F>
SHOAL_FN F clamped_log_std(F output) {
  return shoal::clamp(output, -5.f, 2.f);
}

/// As `draw_gaussian`, for the tanh of each draw. It calls `choose(index, action, the draw minus the mean)`.
template <class F, int kStride, class Choose>
SHOAL_FN F draw_squashed_gaussian(Outputs<F, kStride> outputs, int size, bool greedy, RandomStream<IntOf<F>>& random,
                                  const Choose& choose) {
  constexpr float kLogTwo = 0.693147181f;
  F log_prob{};
  SHOAL_KEEP_LOOP
  for (int i = 0; i < size; ++i) {
    const F deviations = greedy ? F{} : random.normal(), log_std = clamped_log_std(outputs[size + i]);
    const F noise = fast_exp(log_std) * deviations, draw = outputs[i] + noise;
    // log(1 - tanh^2), in a form that holds where tanh rounds to 1.
    const F log_slope =
        2.f * (kLogTwo - shoal::abs(draw) - fast_log(1.f + fast_exp(-2.f * shoal::min(shoal::abs(draw), 15.f))));
    choose(i, shoal::tanh(draw), noise);
    log_prob += log_density(deviations, log_std) - log_slope;
  }
  return log_prob;
}

}  // namespace shoal::kernels
