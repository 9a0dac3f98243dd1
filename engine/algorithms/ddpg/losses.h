// The targets and losses of DDPG, TD3 and MADDPG, as functors on one row of a chunk. For one transition the losses are
//   critics  (Q(s, a) - y)^2 / 2 each, where y = reward + discount * the least target critic's Q(s', a')
//            and a' is the target actor's action, with clipped noise
//   actor    -Q(s, tanh(actor(s))), by the first critic
// Choices are one-hot. The target actor takes its likeliest. The actor's is a straight-through Gumbel-softmax sample
// (Jang et al., 2017), and its logits have a small penalty, without which they grow until nothing else is tried.
#pragma once

#include "engine/algorithms/q_critics.h"

namespace shoal::engine::ddpg {

using namespace kernels;

inline constexpr float kLogitPenalty = 1e-3f;  // on their mean square

struct PutContinuousActions {
  ActionSink sink;
  ReplayDraws draws;
  int first;
  Smoothing smoothing;

  SHOAL_FN void operator()(int row, Outputs<float> outputs) const {
    RandomStream<int> random = draws.stream(Purpose::kSmoothing, first + row);
    for (int i = 0; i < sink.own.size; ++i) sink.put(row, i, smoothing.applied(shoal::tanh(outputs[i]), random));
  }
};

struct PutChoices {
  ActionSink sink;
  ReplayDraws draws;
  RowsOfTransitions source;
  int first;
  float* kept;  // [row][logits, then the softmax of the noisy ones]; null for the target actor, which adds no noise

  SHOAL_FN void operator()(int row, Outputs<float> logits) const {
    const Heads& heads = draws.ring.heads;
    float* own = kept != nullptr ? kept + 2 * row * heads.total : nullptr;
    RandomStream<int> random = draws.stream(Purpose::kActorSample, first + row);
    for (int i = 0; i < heads.total && own != nullptr; ++i) {
      own[i] = logits[i];
      logits[i] -= shoal::log(-shoal::log(shoal::max(random.uniform(), 0x1p-25f)));
    }
    if (source(row) >= 0) apply_mask(logits, heads, draws.ring.mask(source(row)));
    for (int head = 0, begin = 0; head < heads.count; begin += heads.sizes[head++]) {
      const int size = heads.sizes[head], best = arg_max(logits.from(begin), size);
      for (int i = 0; i < size; ++i) sink.put(row, begin + i, i == best ? 1.f : 0.f);
      if (own == nullptr) continue;
      const float shift = softmax_of(logits.from(begin), size).shift;
      for (int i = begin; i < begin + size; ++i) own[heads.total + i] = fast_exp(logits[i] - shift);
    }
  }
};

struct DifferentiateActorLoss {
  const Transition* transitions;

  SHOAL_FN void operator()(int row, Outputs<float> q, LossSums<float>& sums) const {
    const float live = transitions[row].sample >= 0 ? 1 : 0;
    sums.terms[kSampleCount] += live;
    sums.terms[kActorLoss] -= live * q[0];
    q[0] = -live;
  }
};

/// Backpropagates through tanh, from the gradient of the actions to the gradient of the actor's outputs.
struct TanhBackward {
  ActionColumns<float> actions;
  ActionColumns<const float> grad_actions;
  float* grad_outputs;

  SHOAL_FN void operator()(int row) const {
    store_row(grad_outputs, row, actions.size,
              [&](int i) { return grad_actions.at(row, i) * Tanh::derivative(actions.at(row, i)); });
  }
};

/// The same through the softmax that PutChoices kept.
struct GumbelSoftmaxBackward {
  Heads heads;
  const Transition* transitions;
  float* kept;
  ActionColumns<const float> grad_actions;
  float* grad_outputs;

  SHOAL_FN void operator()(int row) const {
    float *own = kept + 2 * row * heads.total, *softmax = own + heads.total;
    const float penalty = transitions[row].sample >= 0 ? 2 * kLogitPenalty / to_float(heads.total) : 0;
    for (int head = 0, begin = 0; head < heads.count; begin += heads.sizes[head++]) {
      float mean = 0;
      for (int i = begin; i < begin + heads.sizes[head]; ++i) mean += softmax[i] * grad_actions.at(row, i);
      for (int i = begin; i < begin + heads.sizes[head]; ++i)
        own[i] = penalty * own[i] + softmax[i] * (grad_actions.at(row, i) - mean);
    }
    store_row(grad_outputs, row, heads.total, [&](int i) { return own[i]; });
  }
};

}  // namespace shoal::engine::ddpg
