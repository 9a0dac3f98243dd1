// Turns an actor's outputs into actions.
#pragma once

#include "kernels/nn/architecture.h"
#include "kernels/nn/gaussian.h"
#include "kernels/sim/actions.h"

namespace shoal::kernels {

/// Picks the actions of a row, or of lanes of rows, from masked outputs. `store(array, stride, value)` sets
/// array[row * stride].
template <class F, int kStride, class Store>
SHOAL_FN void choose(const ActBatch& batch, IntOf<F> row, Outputs<F, kStride> outputs, ActionRule rule,
                     const Store& store) {
  const IntOf<F> env = row / batch.agents;
  const int size = batch.action_size, heads = batch.heads.count;
  auto random = batch.noise.stream(env, row - env * batch.agents);
  const auto set_floats = [&](int index, F action, F raw) {
    store(static_cast<float*>(batch.actions) + index, size, action);
    if (batch.raw_actions != nullptr) store(batch.raw_actions + index, size, raw);
  };
  const auto set_value = [&](int index, F unit) {
    set_floats(heads + index, batch.bounds[index].action_of(unit), unit);
  };
  F log_prob{};
  if (heads > 0) {
    const bool greedy = batch.greedy || rule == ActionRule::kDeterministic;
    if (batch.probabilities != nullptr) {
      for_probabilities(outputs, batch.heads, greedy,
                        [&](int choice, F chance) { store(batch.probabilities + choice, batch.heads.total, chance); });
    }
    log_prob = choose_action(outputs, batch.heads, greedy, random, [&](int head, IntOf<F> choice) {
      if (batch.heads.is_mixed) return set_floats(head, to_float(choice), detail::bit_cast<F>(choice));
      store(static_cast<int*>(batch.actions) + head, size, choice);
    });
  } else if (rule == ActionRule::kDeterministic) {
    SHOAL_KEEP_LOOP
    for (int index = 0; index < size; ++index) set_value(index, shoal::tanh(outputs[index]));
  } else if (rule == ActionRule::kSquashedSample) {
    log_prob = draw_squashed_gaussian(outputs, size, batch.greedy, random,
                                      [&](int index, F unit, F) { set_value(index, unit); });
  }
  if (size > heads && rule == ActionRule::kSample)
    log_prob += draw_gaussian(outputs.from(batch.heads.total), size - heads, batch.greedy, random, set_value);
  if (batch.log_probs != nullptr) store(batch.log_probs, 1, log_prob);
}

/// The same for one row, whose outputs it masks first.
template <int kStride>
SHOAL_FN void choose(const ActBatch& batch, int row, Outputs<float, kStride> outputs, ActionRule rule) {
  apply_mask(outputs, batch.heads, batch.mask(row));
  choose(batch, row, outputs, rule, [&](auto* array, std::size_t stride, auto value) { array[row * stride] = value; });
}

}  // namespace shoal::kernels
