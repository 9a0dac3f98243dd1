// PPO's loss (Schulman et al., 2017) and its gradient with respect to the networks' outputs. For one sample it is
//   -min(r A, clamp(r, 1 - clip, 1 + clip) A) - entropy_weight H + value_weight (V - target)^2 / 2.
// With a value clip, the squared error is the larger of V's and that of V held near its value in the rollout.
#pragma once

#include "engine/algorithms/value_fit.h"
#include "kernels/nn/gaussian.h"
#include "kernels/nn/loss.h"

namespace shoal::engine::ppo {

using namespace kernels;

/// The values that change between iterations, in device memory.
struct Scheduled {
  int iteration = 0;
  float clip = 0, entropy_weight = 0, value_weight = 0, value_clip = 0;
};

enum LossTerm { kPolicyLoss = kSampleCount + 1, kEntropy, kApproxKl, kClipped, kValueLoss };
static_assert(kValueLoss == kCriticTerm);

/// What the loss needs of a sample besides its observation, in one aligned load.
struct alignas(16) Record {
  static constexpr float kNoDecision = 1e30f;  // as the `log_prob` of a sample that trains the critic alone

  float log_prob;
  float advantage;
  float value_target;
  int first_action;  // any further values of the action are read from the rollout
};

/// The loss with this iteration's coefficients.
class ResolvedLoss {
 public:
  SHOAL_FN ResolvedLoss(const Scheduled& scheduled, const ValueFit* advantages, const ValueScale* value_scale)
      : clip_(scheduled.clip),
        entropy_weight_(scheduled.entropy_weight),
        value_weight_(scheduled.value_weight),
        value_clip_(scheduled.value_clip) {
    if (value_scale != nullptr) {
      target_mean_ = value_scale->mean;
      target_scale_ = 1 / value_scale->deviation;
    }
    if (advantages == nullptr || advantages->count < 2) return;
    const Moments moments = advantages->error_moments();
    advantage_mean_ = static_cast<float>(moments.mean);
    advantage_scale_ = 1 / (shoal::sqrt(static_cast<float>(moments.variance)) + 1e-8f);
  }

  template <class F, int kStride, class Sample>
  SHOAL_FN void actor(Outputs<F, kStride> outputs, const Sample& sample, LossSums<F>& sums) const {
    const Heads& heads = sample.experience.heads;
    const int values = sample.experience.action_size - heads.count;  // the continuous ones
    const IntOf<F> first_action = sample.get(&Record::first_action);
    const auto action = [&](int index) { return index == 0 ? first_action : sample.action(index); };
    const auto draw = [&](int index) { return detail::bit_cast<F>(action(heads.count + index)); };
    Softmax<F> last_head{};
    const F log_prob = categorical_log_prob(outputs, heads, action, last_head) +
                       gaussian_log_prob(outputs.from(heads.total), values, draw);

    const F old_log_prob = sample.get(&Record::log_prob);
    const F live = old_log_prob < Record::kNoDecision ? sample.live : F{};
    const F advantage = (sample.get(&Record::advantage) - advantage_mean_) * advantage_scale_ * live;
    const F log_ratio = shoal::min((log_prob - old_log_prob) * live, kLargestLogRatio);
    const F ratio = fast_exp(log_ratio);
    const F clipped = shoal::clamp(ratio, 1 - clip_, 1 + clip_);
    const F grad_log_prob = ratio * advantage <= clipped * advantage ? -ratio * advantage : F{};
    sums.terms[kSampleCount] += live;
    sums.terms[kPolicyLoss] -= shoal::min(ratio * advantage, clipped * advantage);
    sums.terms[kApproxKl] += (ratio - 1.f) - log_ratio;
    sums.terms[kClipped] += ratio != clipped ? live : F{};

    const F weight = entropy_weight_ * live;
    sums.terms[kEntropy] += live * (categorical_backward(outputs, heads, action, last_head, grad_log_prob, weight) +
                                    gaussian_backward(outputs.from(heads.total), values, grad_log_prob, weight));
  }

  template <class F, class Sample>
  SHOAL_FN F critic(F value, const Sample& sample, LossSums<F>& sums) const {
    const F error = (value - (sample.get(&Record::value_target) - target_mean_) * target_scale_) * sample.live;
    if (value_clip_ == 0) {
      sums.terms[kValueLoss] += 0.5f * error * error;
      return value_weight_ * error;
    }
    const F old_error = -sample.get(&Record::advantage) * target_scale_ * sample.live;  // as target = V + advantage
    const F held = shoal::clamp(error, old_error - value_clip_, old_error + value_clip_);
    sums.terms[kValueLoss] += 0.5f * shoal::max(error * error, held * held);
    return held * held > error * error ? F{} : value_weight_ * error;
  }

 private:
  static constexpr float kLargestLogRatio = 20;  // keeps a stale sample's ratio, and its square, finite

  // The `log_prob` functions return the action's log-probability. The `backward` functions replace the outputs by their
  // gradient, and return the entropy.

  /// Also returns the last head's softmax, so that the common case of one head need not compute it twice.
  template <class F, int kStride, class Action>
  SHOAL_FN static F categorical_log_prob(Outputs<F, kStride> logits, const Heads& heads, const Action& action,
                                         Softmax<F>& softmax) {
    F log_prob{};
    for (int head = 0; head < heads.count; logits = logits.from(heads.sizes[head++])) {
      softmax = softmax_of(logits, heads.sizes[head]);
      log_prob += pick(logits, heads.sizes[head], action(head)) - softmax.shift;
    }
    return log_prob;
  }

  template <class F, int kStride, class Action>
  SHOAL_FN static F categorical_backward(Outputs<F, kStride> logits, const Heads& heads, const Action& action,
                                         Softmax<F> softmax, F grad_log_prob, F entropy_weight) {
    F entropy{};
    logits = logits.from(heads.total);
    for (int head = heads.count - 1; head >= 0; --head) {
      const int size = heads.sizes[head];
      logits = logits.from(-size);
      if (head + 1 < heads.count) softmax = softmax_of(logits, size);
      entropy += softmax.entropy;
      const IntOf<F> taken = action(head);
      SHOAL_KEEP_LOOP
      for (int k = 0; k < size; ++k) {
        const F log_prob = logits[k] - softmax.shift;
        logits[k] = (taken == k ? grad_log_prob : F{}) +
                    fast_exp(log_prob) * ((log_prob + softmax.entropy) * entropy_weight - grad_log_prob);
      }
    }
    return entropy;
  }

  /// Replaces each mean by the action's distance from it in standard deviations, for `gaussian_backward`.
  template <class F, int kStride, class Draw>
  SHOAL_FN static F gaussian_log_prob(Outputs<F, kStride> outputs, int size, const Draw& draw) {
    F log_prob{};
    SHOAL_KEEP_LOOP
    for (int i = 0; i < size; ++i) {
      outputs[i] = (draw(i) - outputs[i]) * fast_exp(-outputs[size + i]);
      log_prob += log_density(outputs[i], outputs[size + i]);
    }
    return log_prob;
  }

  /// The entropy bonus stops at a standard deviation of 1, beyond which it would only push actions onto the bounds.
  template <class F, int kStride>
  SHOAL_FN static F gaussian_backward(Outputs<F, kStride> outputs, int size, F grad_log_prob, F entropy_weight) {
    F entropy{};
    SHOAL_KEEP_LOOP
    for (int i = 0; i < size; ++i) {
      const F deviations = outputs[i];
      const F log_std = outputs[size + i];
      entropy += log_std + (0.5f + kHalfLogTwoPi);
      outputs[i] = grad_log_prob * deviations * fast_exp(-log_std);
      outputs[size + i] = grad_log_prob * (deviations * deviations - 1.f) - (log_std < 0.f ? entropy_weight : F{});
    }
    return entropy;
  }

  template <class F, int kStride>
  SHOAL_FN static F pick(Outputs<F, kStride> values, int size, IntOf<F> index) {
    if constexpr (std::is_same_v<F, float>) {
      return values[index];
    } else {
      F picked{};
      for (int k = 0; k < size; ++k) picked = index == k ? values[k] : picked;
      return picked;
    }
  }

  float clip_, entropy_weight_, value_weight_, value_clip_;
  float advantage_mean_ = 0;
  float advantage_scale_ = 1;
  float target_mean_ = 0;
  float target_scale_ = 1;
};

/// A loss as kernels/nn/loss.h defines it. Everything that it points to is on the device.
struct Loss {
  using Record = ppo::Record;

  SHOAL_FN ResolvedLoss resolved() const { return {*scheduled, advantages, value_scale}; }

  const Scheduled* scheduled;
  const ValueFit* advantages;  // their statistics, for normalising them; or null
  const ValueScale* value_scale = nullptr;
};

}  // namespace shoal::engine::ppo
