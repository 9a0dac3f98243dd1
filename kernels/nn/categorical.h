// Categorical distributions over logits. `F` is one sample's float, or lanes of samples.
#pragma once

#include "kernels/device/matrix.h"

namespace shoal::kernels {

/// Stands in for the logit of an illegal choice. Unlike -infinity it can be multiplied by a probability of 0.
inline constexpr float kIllegalLogit = -1e30f;

/// `mask` is one sample's [heads.total], or null. A head with no legal choice keeps its first choice, and so, like any
/// head with one legal choice, has no entropy and gives no gradient.
template <int kStride>
SHOAL_FN void apply_mask(Outputs<float, kStride> logits, const Heads& heads, const std::uint8_t* mask) {
  if (mask == nullptr) return;
  for (int head = 0, first = 0; head < heads.count; first += heads.sizes[head++]) {
    bool has_other = false;
    SHOAL_KEEP_LOOP
    for (int choice = first + 1; choice < first + heads.sizes[head]; ++choice) {
      has_other |= mask[choice] != 0;
      if (mask[choice] == 0) logits[choice] = kIllegalLogit;
    }
    if (mask[first] == 0 && has_other) logits[first] = kIllegalLogit;
  }
}

/// Whether the action depends on the actor's outputs: a head has several legal choices, or values follow the heads.
SHOAL_FN bool has_choice(const Heads& heads, const std::uint8_t* mask) {
  if (mask == nullptr || heads.is_mixed) return true;
  for (int head = 0; head < heads.count; mask += heads.sizes[head++]) {
    int legal = 0;
    for (int choice = 0; choice < heads.sizes[head]; ++choice) {
      if (mask[choice] != 0 && ++legal > 1) return true;
    }
  }
  return false;
}

/// The first of the highest values.
SHOAL_FN int arg_max(Outputs<float> values, int size) {
  int best = 0;
  for (int k = 1; k < size; ++k) best = values[k] > values[best] ? k : best;
  return best;
}

/// The softmax of one head's logits.
template <class F>
struct Softmax {
  F shift;  // the log-sum-exp: a logit minus this is a log-probability
  F entropy;
};

template <class F, int kStride>
SHOAL_FN Softmax<F> softmax_of(Outputs<F, kStride> logits, int size) {
  F largest = logits[0];
  SHOAL_KEEP_LOOP
  for (int k = 1; k < size; ++k) largest = shoal::max(largest, logits[k]);
  F total{};
  F weighted{};
  SHOAL_KEEP_LOOP
  for (int k = 0; k < size; ++k) {
    const F weight = fast_exp(logits[k] - largest);
    total += weight;
    weighted += weight * (logits[k] - largest);
  }
  const F log_total = fast_log(total);
  return {largest + log_total, log_total - weighted / total};
}

/// Calls `store(choice, probability)` for the choices of all heads. A greedy policy is sure of its likeliest.
template <class F, int kStride>
SHOAL_FN void for_probabilities(Outputs<F, kStride> logits, const Heads& heads, bool greedy, const auto& store) {
  for (int head = 0, first = 0; head < heads.count; first += heads.sizes[head++]) {
    const F shift = softmax_of(logits.from(first), heads.sizes[head]).shift;
    F highest = logits[first] - shift, left = splat<F>(1.f);
    SHOAL_KEEP_LOOP
    for (int k = first; k < first + heads.sizes[head]; ++k) highest = shoal::max(highest, logits[k] - shift);
    SHOAL_KEEP_LOOP
    for (int k = first; k < first + heads.sizes[head]; ++k) {
      const F sure = logits[k] - shift == highest ? left : F{};
      left -= sure;
      store(k, greedy ? sure : logits[k] > kIllegalLogit ? fast_exp(logits[k] - shift) : F{});
    }
  }
}

/// Draws each head's choice, or takes the likeliest, and calls `choose(head, choice)`. Returns their log-probability.
template <class F, int kStride, class Choose>
SHOAL_FN F choose_action(Outputs<F, kStride> logits, const Heads& heads, bool greedy, RandomStream<IntOf<F>>& random,
                         const Choose& choose) {
  F log_prob{};
  for (int head = 0; head < heads.count; logits = logits.from(heads.sizes[head++])) {
    const F shift = softmax_of(logits, heads.sizes[head]).shift;
    F remaining = random.uniform();
    F chosen_log_prob = splat<F>(-kInfinity);
    IntOf<F> chosen{};
    SHOAL_KEEP_LOOP
    for (int k = 0; k < heads.sizes[head]; ++k) {
      const F its_log_prob = logits[k] - shift;
      const F probability = fast_exp(its_log_prob);
      // The last possible choice whose interval starts at or before the draw: rounding cannot pick an illegal one.
      const auto take = greedy ? its_log_prob > chosen_log_prob : remaining >= 0.f && probability > 0.f;
      chosen = take ? splat<IntOf<F>>(k) : chosen;
      chosen_log_prob = take ? its_log_prob : chosen_log_prob;
      remaining -= probability;
    }
    choose(head, chosen);
    log_prob += chosen_log_prob;
  }
  return log_prob;
}

}  // namespace shoal::kernels
