#pragma once

#include "engine/algorithms/ppo/loss.h"

namespace shoal::engine::ppo {

/// Generalised advantage estimation (Schulman et al., 2016) for one row. It writes the records of the live samples.
struct EstimateAdvantages {
  Rollout rollout;
  const float* log_probs;  // [step][row]
  float gamma, lambda;
  const ValueScale* value_scale = nullptr;
  bool bootstraps = true;  // whether to bootstrap where the time limit ends an episode

  SHOAL_FN ValueFit operator()(int row) const {
    ValueFit sums{};
    float advantage = 0;
    const ValueScale scale = value_scale != nullptr ? *value_scale : ValueScale{};
    const auto value_in = [&](int frame) { return scale.value_of(rollout.values[frame * rollout.rows + row]); };
    float next_value = value_in(rollout.frames.steps);
    for (int step = rollout.frames.steps - 1; step >= 0; --step) {
      const int sample = step * rollout.rows + row;
      if (rollout.active[sample] == 0) continue;  // the agent's last active step ended in kTerminated
      const int outcome = rollout.outcomes[sample];
      if (outcome != 0) {
        advantage = 0;
        next_value = outcome == detail::kTruncated && bootstraps ? value_in(rollout.frames.final_frame(step)) : 0;
      }
      const float value = value_in(step);
      advantage = rollout.rewards[sample] + gamma * next_value - value + gamma * lambda * advantage;
      next_value = value;
      const float target = value + advantage;
      rollout.records.at<Record>(sample) = {log_probs[sample], advantage, target, rollout.action(sample, 0)};
      sums.add(advantage, target);
    }
    return sums;
  }
};

/// Value normalisation: the critic learns targets standardised by their moving mean and standard deviation. When these
/// change, its last layer is adjusted so that its predictions stay the same (PopArt; van Hasselt et al., 2016).
struct RescaleValues {
  /// The newest rollout's least weight in the moving average, since returns drift as a policy learns.
  static constexpr double kMinWeight = 0.05;
  static constexpr float kFarthestKept = 30;  // in standard deviations of the targets

  const ValueFit* fit;
  Moments* targets;
  ValueScale* scale;
  float* parameters;
  Linear head;  // whose first output is the value

  SHOAL_FN void operator()(int /*only*/) const {
    if (fit->count == 0) return;
    const bool is_untrained = targets->count == 0;
    targets->merge(fit->target_moments(), kMinWeight);
    const ValueScale before = *scale;
    const ValueScale after = *scale = ValueScale::of(*targets);
    // An untrained critic's predictions are not worth keeping where it would take long to unlearn them.
    if (is_untrained && shoal::abs(after.mean) > kFarthestKept * after.deviation) return;
    for (int i = 0; i < head.inputs; ++i) parameters[head.weights + i] *= before.deviation / after.deviation;
    parameters[head.biases] = (before.value_of(parameters[head.biases]) - after.mean) / after.deviation;
  }
};

}  // namespace shoal::engine::ppo
