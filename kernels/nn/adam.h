// Adam (Kingma and Ba, 2015) on the mean gradient, clipped by its norm.
#pragma once

#include "kernels/device/matrix.h"

namespace shoal::kernels {

/// Totals over an iteration's updates.
struct UpdateSums {
  double mean(int term) const { return terms[term] / std::max(terms[kSampleCount], 1.0); }
  double mean_gradient_norm() const { return gradient_norm / std::max(updates, 1.0); }

  double terms[kLossTerms];
  double updates, gradient_norm;
};

/// Values for the current iteration. They are in device memory, so that a replayed graph sees them change.
struct AdamSchedule {
  float learning_rate;
  float updates_done;  // before the iteration
};

struct AdamOptions {
  float beta1, beta2, epsilon;
  float max_gradient_norm;  // 0 for no clipping
};

struct AdamStep {
  int size;
  float* parameters;      // [size]
  const float* gradient;  // [size], summed over samples
  float* first_moment;    // [size]
  float* second_moment;   // [size]
  AdamOptions options;
  const AdamSchedule* schedule;
  int update;  // within the iteration
  UpdateSums* sums;
  const float* loss_terms = gradient + size;

  SHOAL_FN float samples() const { return loss_terms[kSampleCount]; }
};

/// `step.parameters` is a range of `all`, whose bf16 or transposed copy is refreshed too.
template <class D>
void take_adam_step(Backend backend, const AdamStep& step, const Parameters& all);

/// One step's coefficients. A minibatch without samples takes no step.
class Adam {
 public:
  SHOAL_FN Adam(const AdamStep& step, float summed_gradient_squares)
      : beta1_(step.options.beta1), beta2_(step.options.beta2), epsilon_(step.options.epsilon) {
    norm_ = shoal::sqrt(summed_gradient_squares) / step.samples();
    const float most = step.options.max_gradient_norm;
    gradient_scale_ = (most > 0 && norm_ > most ? most / norm_ : 1) / step.samples();
    const float time = step.schedule->updates_done + to_float(step.update + 1);
    rate_ = step.schedule->learning_rate / (1 - powf(beta1_, time));
    second_correction_ = 1 / (1 - powf(beta2_, time));
  }

  template <class F>
  SHOAL_FN void apply(F summed_gradient, F& parameter, F& first, F& second) const {
    const F gradient = summed_gradient * gradient_scale_;
    first = flushed(beta1_ * first + (1 - beta1_) * gradient);
    second = flushed(beta2_ * second + (1 - beta2_) * gradient * gradient);
    parameter -= rate_ * first / (shoal::sqrt(second * second_correction_) + epsilon_);
  }

  SHOAL_FN void record(const AdamStep& step) const {
    for (int term = 0; term < kLossTerms; ++term) step.sums->terms[term] += step.loss_terms[term];
    step.sums->updates += 1;
    step.sums->gradient_norm += norm_;
  }

 private:
  /// The moments of a dead ReLU decay into denormals, which are slow on a CPU.
  template <class F>
  SHOAL_FN static F flushed(F moment) {
    return shoal::abs(moment) < 1e-30f ? F{} : moment;
  }

  float beta1_, beta2_, epsilon_;
  float norm_, gradient_scale_, rate_, second_correction_;
};

}  // namespace shoal::kernels
