#pragma once

#include "engine/algorithms/ppo/loss.h"

namespace shoal::engine::ppo {

/// Generalised advantage estimation (Schulman et al., 2016) for one row. It writes the records of the live samples.
///
/// Where agents take turns, a decision earns all rewards up to the next one, and is discounted once. If the rollout or
/// the time limit cuts a wait short, the value of the waiting agent's observation stands for the rest. The critic
/// learns such values from the agents that wait on a rollout's first step.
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
    const auto future_from = [&](int frame) {
      return (rollout.waits(frame * rollout.rows + row) ? 1 : gamma) * value_in(frame);
    };
    float future = future_from(rollout.frames.steps);  // the discounted value after `reward`
    float reward = 0;
    for (int step = rollout.frames.steps - 1; step >= 0; --step) {
      const int sample = step * rollout.rows + row;
      if (const int outcome = rollout.outcomes[sample]; outcome != 0) {
        advantage = reward = 0;
        future = outcome == detail::kTruncated && bootstraps ? future_from(rollout.frames.final_frame(step)) : 0;
      }
      reward += rollout.rewards[sample];
      if (rollout.active[sample] == 0) continue;
      const float value = value_in(step);
      advantage = reward + future - value + gamma * lambda * advantage;
      future = gamma * value;
      reward = 0;
      const float target = value + advantage;
      const bool waits = rollout.waits(sample);
      rollout.records.at<Record>(sample) = {waits ? Record::kNoDecision : log_probs[sample], advantage, target,
                                            rollout.action(sample, 0)};
      if (!waits) sums.add(advantage, target);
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
