// SAC's targets and losses, as functors on one row of a chunk. With the temperature T and the least critic's Q, a
// state's value is V(s) = E[Q(s, a) - T log pi(a | s)], and for one transition the losses are
//   critics      (Q(s, a) - y)^2 / 2 each, where y = reward + discount * V(s'), by the target critics
//   actor        -V(s)
//   temperature  T (entropy - target entropy)
// The expectation is one sample for continuous actions, and an exact sum over choices (Christodoulou, 2019). The
// actor's last output is a constant, log T.
#pragma once

#include "engine/algorithms/q_critics.h"

namespace shoal::engine::sac {

using namespace kernels;

enum LossTerm { kEntropy = kActorLoss + 1, kTemperature };

/// What is kept of the policy at one row, between the passes.
struct PolicyRows {
  float* values;
  int stride, size;  // `size` counts the action's values or the choices

  SHOAL_FN float& temperature(int row) const { return values[row * stride]; }
  SHOAL_FN float& entropy(int row) const { return values[row * stride + 1]; }
  /// For a choice, its probability. For a continuous value, its noise: the standard deviation times the normal draw.
  SHOAL_FN float& draw(int row, int index) const { return values[row * stride + 2 + index]; }
  // Only for continuous values.
  SHOAL_FN float& grad_action(int row, int index) const { return draw(row, size + index); }
  SHOAL_FN float& is_unclamped(int row, int index) const { return draw(row, 2 * size + index); }
};

struct SampleContinuous {
  ActionSink sink;
  PolicyRows kept;
  ReplayDraws draws;
  Purpose purpose;
  int first;

  SHOAL_FN void operator()(int row, Outputs<float> outputs) const {
    RandomStream<int> random = draws.stream(purpose, first + row);
    kept.temperature(row) = fast_exp(outputs[2 * kept.size]);
    kept.entropy(row) =
        -draw_squashed_gaussian(outputs, kept.size, false, random, [&](int i, float action, float noise) {
          sink.put(row, i, action);
          kept.draw(row, i) = noise;
          kept.grad_action(row, i) = 0;
          kept.is_unclamped(row, i) = outputs[kept.size + i] == clamped_log_std(outputs[kept.size + i]) ? 1 : 0;
        });
  }
};

/// The policy at the next observation. The sampled choice is only for the other agents' central critics.
struct SampleChoice {
  ActionSink sink;
  PolicyRows kept;
  ReplayDraws draws;
  const Transition* transitions;
  int first;

  SHOAL_FN void operator()(int row, Outputs<float> logits) const {
    const Heads& heads = draws.ring.heads;
    if (transitions[row].next >= 0) apply_mask(logits, heads, draws.ring.mask(transitions[row].next));
    const Softmax<float> softmax = softmax_of(logits, kept.size);
    kept.temperature(row) = fast_exp(logits[kept.size]);
    kept.entropy(row) = softmax.entropy;
    for (int i = 0; i < kept.size; ++i) kept.draw(row, i) = fast_exp(logits[i] - softmax.shift);
    if (sink.next == nullptr) return;
    RandomStream<int> random = draws.stream(Purpose::kSmoothing, first + row);
    choose_action(logits, heads, false, random, [&](int, int choice) {
      for (int i = 0; i < kept.size; ++i) sink.put(row, i, i == choice ? 1.f : 0.f);
    });
  }
};

struct FindSoftValues {
  PolicyRows kept;
  bool is_discrete;
  const float* least_q;
  float* values;

  SHOAL_FN void operator()(int row) const {
    float q = is_discrete ? 0 : least_q[row];
    for (int i = 0; i < kept.size && is_discrete; ++i) q += kept.draw(row, i) * least_q[row * kept.size + i];
    values[row] = q + kept.temperature(row) * kept.entropy(row);
  }
};

/// The gradient of -min Q reaches only the critic that gave it.
struct DifferentiateLeastQ {
  const int* least_net;
  int net;

  SHOAL_FN void operator()(int row, Outputs<float> q, LossSums<float>& /*sums*/) const {
    q[0] = least_net[row] == net ? -1 : 0;
  }
};

struct AddActionGradient {
  PolicyRows kept;
  ActionColumns<const float> grad_actions;

  SHOAL_FN void operator()(int row) const {
    for (int i = 0; i < kept.size; ++i) kept.grad_action(row, i) += grad_actions.at(row, i);
  }
};

/// Adds a live row to the loss terms, and returns the gradient of log T.
SHOAL_FN float tune_temperature(float temperature, float entropy, float target, float q, LossSums<float>& sums) {
  sums.terms[kSampleCount] += 1;
  sums.terms[kActorLoss] -= q + temperature * entropy;
  sums.terms[kEntropy] += entropy;
  sums.terms[kTemperature] += temperature;
  return temperature * (entropy - target);
}

struct DifferentiateContinuousActor {
  const Transition* transitions;
  PolicyRows kept;
  ActionColumns<float> actions;
  const float* least_q;
  float target_entropy;

  SHOAL_FN void operator()(int row, Outputs<float> outputs, LossSums<float>& sums) const {
    const int size = kept.size;
    for (int i = 0; i <= 2 * size; ++i) outputs[i] = 0;
    if (transitions[row].sample < 0) return;
    const float temperature = kept.temperature(row);
    for (int i = 0; i < size; ++i) {
      const float action = actions.at(row, i);
      outputs[i] = 2 * temperature * action + kept.grad_action(row, i) * Tanh::derivative(action);
      outputs[size + i] = kept.is_unclamped(row, i) * (outputs[i] * kept.draw(row, i) - temperature);
    }
    outputs[2 * size] =
        tune_temperature(temperature, kept.entropy(row), target_entropy * to_float(size), least_q[row], sums);
  }
};

struct DifferentiateDiscreteActor {
  Experience ring;
  const Transition* transitions;
  const float* least_q;  // [row][choice]
  float target_entropy;

  SHOAL_FN void operator()(int row, Outputs<float> logits, LossSums<float>& sums) const {
    const int size = ring.heads.total;
    if (transitions[row].sample < 0) {
      for (int i = 0; i <= size; ++i) logits[i] = 0;
      return;
    }
    apply_mask(logits, ring.heads, ring.mask(transitions[row].observation));
    const Softmax<float> softmax = softmax_of(logits, size);
    const float temperature = fast_exp(logits[size]);
    const float* q = least_q + row * size;
    float mean_q = 0, legal = 0;
    for (int i = 0; i < size; ++i) {
      mean_q += fast_exp(logits[i] - softmax.shift) * q[i];
      legal += logits[i] != kIllegalLogit ? 1 : 0;
    }
    for (int i = 0; i < size; ++i) {
      const float log_prob = logits[i] - softmax.shift;
      logits[i] = logits[i] != kIllegalLogit
                      ? fast_exp(log_prob) * (temperature * (log_prob + softmax.entropy) - (q[i] - mean_q))
                      : 0;
    }
    logits[size] = tune_temperature(temperature, softmax.entropy, target_entropy * fast_log(legal), mean_q, sums);
  }
};

}  // namespace shoal::engine::sac
