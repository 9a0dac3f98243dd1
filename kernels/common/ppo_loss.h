// PPO's loss (Schulman et al., 2017) and its derivatives by the networks' outputs. For one sample it is
//   -min(r A, clamp(r, 1 - clip, 1 + clip) A) - entropy_weight H + value_weight (V - target)^2 / 2.
// Gradients are summed over samples; the optimizer divides by their count, so shards and ranks can simply add theirs.
#pragma once

#include "common/gaussian.h"
#include "common/rollout.h"

namespace shoal::kernels {

/// One policy's counters and scheduled values for the iteration under way, in device memory.
struct Schedule {
  int iteration = 0;
  float updates_done = 0;
  float learning_rate = 0, clip = 0, entropy_weight = 0, value_weight = 0;
};

/// Sums over a minibatch. They follow the parameters in a gradient's vector, and travel with it.
enum LossTerm { kSampleCount, kPolicyLoss, kEntropy, kDivergence, kClipped, kValueLoss, kLossTerms };

struct Minibatch {
  const int* order;  // [*live_count] samples
  const int* live_count;
  int index, count;
  const Schedule* schedule;
  const AdvantageSums* advantages;  // to normalise by; null leaves them as they are
  const ValueScale* value_scale = nullptr;

  SHOAL_FN IndexRange range() const { return even_part(*live_count, index, count); }
};

template <class F>
struct LossSums {
  F terms[kLossTerms] = {};
};

class PpoLoss {
 public:
  SHOAL_FN explicit PpoLoss(const Minibatch& minibatch)
      : clip_(minibatch.schedule->clip),
        entropy_weight_(minibatch.schedule->entropy_weight),
        value_weight_(minibatch.schedule->value_weight) {
    if (minibatch.value_scale != nullptr) {
      target_mean_ = minibatch.value_scale->mean;
      target_scale_ = 1 / minibatch.value_scale->spread;
    }
    const AdvantageSums* sums = minibatch.advantages;
    if (sums == nullptr || sums->count < 2) return;
    advantage_mean_ = static_cast<float>(sums->advantage / sums->count);
    const auto variance = static_cast<float>(sums->variance(sums->advantage, sums->advantage_squares));
    advantage_scale_ = 1 / (shoal::sqrt(variance) + 1e-8f);
  }

  /// Replaces an actor's masked outputs by the loss's derivatives. `action(index)` gives a choice, or the bits of a
  /// draw. `live` is 1, or 0 for a lane that holds no sample.
  template <class F, int kStride, class Action>
  SHOAL_FN void actor(Outputs<F, kStride> outputs, const Heads& heads, int action_size, const Action& action,
                      F old_log_prob, F raw_advantage, F live, LossSums<F>& sums) const {
    const auto draw = [&](int index) { return detail::bit_cast<F>(action(index)); };
    Softmax<F> last_head{};
    const F log_prob =
        heads.count > 0 ? take_choices(outputs, heads, action, last_head) : take_draws(outputs, action_size, draw);

    const F advantage = (raw_advantage - advantage_mean_) * advantage_scale_ * live;
    const F log_ratio = shoal::min((log_prob - old_log_prob) * live, kLargestLogRatio);
    const F ratio = fast_exp(log_ratio);
    const F bounded = shoal::clamp(ratio, 1 - clip_, 1 + clip_);
    const F by_log_prob = ratio * advantage <= bounded * advantage ? -ratio * advantage : F{};
    sums.terms[kSampleCount] += live;
    sums.terms[kPolicyLoss] -= shoal::min(ratio * advantage, bounded * advantage);
    sums.terms[kDivergence] += (ratio - 1.f) - log_ratio;
    sums.terms[kClipped] += ratio != bounded ? live : F{};

    const F weight = entropy_weight_ * live;
    sums.terms[kEntropy] +=
        live * (heads.count > 0 ? differentiate_choices(outputs, heads, action, last_head, by_log_prob, weight)
                                : differentiate_draws(outputs, action_size, by_log_prob, weight));
  }

  /// Returns the derivative by the value.
  template <class F>
  SHOAL_FN F critic(F value, F target, F live, LossSums<F>& sums) const {
    const F error = (value - (target - target_mean_) * target_scale_) * live;
    sums.terms[kValueLoss] += 0.5f * error * error;
    return value_weight_ * error;
  }

  /// `actor` for one sample of a rollout.
  SHOAL_FN void actor(Outputs<float> logits, const Heads& heads, const RolloutView& rollout, std::size_t index,
                      const Sample& sample, LossSums<float>& sums) const {
    apply_mask(logits, heads, rollout.masks != nullptr ? rollout.masks + index * heads.total : nullptr);
    const auto action = [&](int head) { return head == 0 ? sample.first_action : rollout.action(index, head); };
    actor(logits, heads, rollout.action_size, action, sample.log_prob, sample.advantage, 1.f, sums);
  }

 private:
  static constexpr float kLargestLogRatio = 20;  // keeps a stale sample's ratio, and its square, finite

  // The `take` functions return the action's log-probability. The `differentiate` ones, which follow, return the
  // entropy.

  /// Leaves the last head's softmax, which spares the commonest case, one head, from taking it again.
  template <class F, int kStride, class Action>
  SHOAL_FN static F take_choices(Outputs<F, kStride> logits, const Heads& heads, const Action& action,
                                 Softmax<F>& softmax) {
    F log_prob{};
    for (int head = 0; head < heads.count; logits = logits.from(heads.sizes[head++])) {
      softmax = softmax_of(logits, heads.sizes[head]);
      log_prob += pick(logits, heads.sizes[head], action(head)) - softmax.shift;
    }
    return log_prob;
  }

  template <class F, int kStride, class Action>
  SHOAL_FN static F differentiate_choices(Outputs<F, kStride> logits, const Heads& heads, const Action& action,
                                          Softmax<F> softmax, F by_log_prob, F entropy_weight) {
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
        logits[k] = (taken == k ? by_log_prob : F{}) +
                    fast_exp(log_prob) * ((log_prob + softmax.entropy) * entropy_weight - by_log_prob);
      }
    }
    return entropy;
  }

  /// Leaves, in place of each mean, the draw's distance from it in standard deviations.
  template <class F, int kStride, class Draw>
  SHOAL_FN static F take_draws(Outputs<F, kStride> outputs, int size, const Draw& draw) {
    F log_prob{};
    SHOAL_KEEP_LOOP
    for (int i = 0; i < size; ++i) {
      outputs[i] = (draw(i) - outputs[i]) * fast_exp(-outputs[size + i]);
      log_prob += log_density(outputs[i], outputs[size + i]);
    }
    return log_prob;
  }

  /// The entropy bonus stops at a standard deviation of 1, beyond which it would only pile draws onto the bounds.
  template <class F, int kStride>
  SHOAL_FN static F differentiate_draws(Outputs<F, kStride> outputs, int size, F by_log_prob, F entropy_weight) {
    F entropy{};
    SHOAL_KEEP_LOOP
    for (int i = 0; i < size; ++i) {
      const F deviations = outputs[i];
      const F log_std = outputs[size + i];
      entropy += log_std + (0.5f + kHalfLogTwoPi);
      outputs[i] = by_log_prob * deviations * fast_exp(-log_std);
      outputs[size + i] = by_log_prob * (deviations * deviations - 1.f) - (log_std < 0.f ? entropy_weight : F{});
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

  float clip_, entropy_weight_, value_weight_;
  float advantage_mean_ = 0;
  float advantage_scale_ = 1;
  float target_mean_ = 0;
  float target_scale_ = 1;
};

}  // namespace shoal::kernels
