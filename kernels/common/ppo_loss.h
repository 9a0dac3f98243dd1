// PPO's loss (Schulman et al., 2017) and its derivatives by the networks' outputs. For one sample it is
//   -min(r A, clamp(r, 1 - clip, 1 + clip) A) - entropy_weight H + value_weight (V - target)^2 / 2.
// Gradients are summed over samples; the optimizer divides by their count, so shards and ranks can simply add theirs.
#pragma once

#include "common/categorical.h"
#include "common/rollout.h"

namespace shoal::kernels {

/// One policy's counters and scheduled values for the iteration under way, in device memory.
struct Schedule {
  int iteration;
  float updates_done;
  float learning_rate, clip, entropy_weight, value_weight;
};

/// Sums over a minibatch. They follow the parameters in a gradient's vector, and travel with it.
enum LossTerm { kSampleCount, kPolicyLoss, kEntropy, kDivergence, kClipped, kValueLoss, kLossTerms };

struct Minibatch {
  const int* order;  // [*live_count] samples
  const int* live_count;
  int index, count;
  const Schedule* schedule;
  const AdvantageSums* advantages;  // to normalise by; null leaves them as they are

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
    const AdvantageSums* sums = minibatch.advantages;
    if (sums == nullptr || sums->count < 2) return;
    advantage_mean_ = static_cast<float>(sums->advantage / sums->count);
    const auto variance = static_cast<float>(sums->variance(sums->advantage, sums->advantage_squares));
    advantage_scale_ = 1 / (shoal::sqrt(variance) + 1e-8f);
  }

  /// Replaces masked logits by the loss's derivatives. `live` is 1, or 0 for a lane that holds no sample.
  template <class F, int kStride, class Action>
  SHOAL_FN void actor(Outputs<F, kStride> logits, const Heads& heads, const Action& action, F old_log_prob,
                      F raw_advantage, F live, LossSums<F>& sums) const {
    F log_prob{};
    auto head_logits = logits;
    for (int head = 0; head < heads.count; head_logits = head_logits.from(heads.sizes[head++])) {
      log_softmax(head_logits, heads.sizes[head]);
      log_prob += pick(head_logits, heads.sizes[head], action(head));
    }

    const F advantage = (raw_advantage - advantage_mean_) * advantage_scale_ * live;
    const F log_ratio = shoal::min((log_prob - old_log_prob) * live, kLargestLogRatio);
    const F ratio = fast_exp(log_ratio);
    const F bounded = shoal::clamp(ratio, 1 - clip_, 1 + clip_);
    const F by_log_prob = ratio * advantage <= bounded * advantage ? -ratio * advantage : F{};
    sums.terms[kSampleCount] += live;
    sums.terms[kPolicyLoss] -= shoal::min(ratio * advantage, bounded * advantage);
    sums.terms[kDivergence] += (ratio - 1.f) - log_ratio;
    sums.terms[kClipped] += ratio != bounded ? live : F{};

    const F entropy_weight = entropy_weight_ * live;
    for (int head = 0; head < heads.count; logits = logits.from(heads.sizes[head++])) {
      F entropy{};
      SHOAL_KEEP_LOOP
      for (int k = 0; k < heads.sizes[head]; ++k) entropy -= fast_exp(logits[k]) * logits[k];
      sums.terms[kEntropy] += entropy * live;
      const IntOf<F> taken = action(head);
      SHOAL_KEEP_LOOP
      for (int k = 0; k < heads.sizes[head]; ++k) {
        const F probability = fast_exp(logits[k]);
        logits[k] = (taken == k ? by_log_prob : F{}) - probability * by_log_prob +
                    probability * (logits[k] + entropy) * entropy_weight;
      }
    }
  }

  /// Returns the derivative by the value.
  template <class F>
  SHOAL_FN F critic(F value, F target, F live, LossSums<F>& sums) const {
    const F error = (value - target) * live;
    sums.terms[kValueLoss] += 0.5f * error * error;
    return value_weight_ * error;
  }

  /// `actor` for one sample of a rollout.
  SHOAL_FN void actor(Outputs<float> logits, const Heads& heads, const RolloutView& rollout, std::size_t index,
                      const Sample& sample, LossSums<float>& sums) const {
    apply_mask(logits, heads.total, rollout.masks != nullptr ? rollout.masks + index * heads.total : nullptr);
    const int* action = rollout.actions + index * heads.count;
    actor(
        logits, heads, [&](int head) { return action[head]; }, sample.log_prob, sample.advantage, 1.f, sums);
  }

 private:
  static constexpr float kLargestLogRatio = 20;  // keeps a stale sample's ratio, and its square, finite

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
};

}  // namespace shoal::kernels
