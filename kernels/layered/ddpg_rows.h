// What lies between the networks of DDPG and TD3, for one row of a chunk. For one transition the losses are
//   critics  (Q(s, a) - y)^2 / 2 each, where y = reward + discount * the least target critic's Q(s', a')
//            and a' is the target actor's action, with clipped noise
//   actor    -Q(s, tanh(actor(s))), by the first critic
#pragma once

#include "layered/device.h"

namespace shoal::kernels::layered {

struct DrawTransitions {
  ReplayBatch batch;
  int first;
  Transition* transitions;

  SHOAL_FN void operator()(int row) const { transitions[row] = batch.draw(first + row); }
};

struct RowsOfTransitions {
  const Transition* transitions;
  bool at_end;

  SHOAL_FN int operator()(int row) const { return at_end ? transitions[row].last : transitions[row].first; }
  SHOAL_FN RowsOfTransitions resolved() const { return *this; }
};

/// The last columns of a critic's inputs, or of the derivatives by them.
template <class T>
struct ActionColumns {
  T* matrix;
  int inputs, size;

  SHOAL_FN T& at(int row, int index) const { return matrix[row * padded(inputs) + inputs - size + index]; }
};

struct PutStoredActions {
  const Transition* transitions;
  const float* stored;
  ActionColumns<float> actions;

  SHOAL_FN void operator()(int row) const {
    const std::ptrdiff_t entry = transitions[row].first;
    for (int i = 0; i < actions.size && entry >= 0; ++i) actions.at(row, i) = stored[entry * actions.size + i];
  }
};

struct PutActorsActions {
  OutputRows actor;
  ActionColumns<float> actions;
  ReplayBatch batch;
  int first;
  bool smoothed;

  SHOAL_FN void operator()(int row) const {
    const Outputs<float> outputs = actor.finish(row);
    RandomStream<int> random = batch.stream(Purpose::kSmoothing, first + row);
    for (int i = 0; i < actions.size; ++i) {
      const float noise = smoothed ? batch.smoothing_std * random.normal() : 0;
      actions.at(row, i) = shoal::clamp(
          shoal::tanh(outputs[i]) + shoal::clamp(noise, -batch.smoothing_clip, batch.smoothing_clip), -1.f, 1.f);
    }
  }
};

struct LowerTargets {
  OutputRows critic;
  const Transition* transitions;
  bool is_first;
  float* targets;

  SHOAL_FN void operator()(int row) const {
    const float target = transitions[row].reward + transitions[row].discount * critic.finish(row)[0];
    targets[row] = is_first ? target : shoal::min(targets[row], target);
  }
};

struct DifferentiateCriticLoss {
  OutputRows critic;
  const Transition* transitions;
  const float* targets;
  AdvantageSums* fits;  // [row], to add to; null for a second critic
  float* deltas;

  SHOAL_FN void operator()(int row, LossSums<float>& sums) const {
    const bool live = transitions[row].first >= 0;
    const float error = live ? critic.finish(row)[0] - targets[row] : 0;
    store_row(deltas, row, 1, [&](int) { return error; });
    sums.terms[kValueLoss] += 0.5f * error * error;
    if (!live || fits == nullptr) return;
    sums.terms[kSampleCount] += 1;
    fits[row].add(error, targets[row]);
  }
};

struct DifferentiateActorLoss {
  OutputRows critic;
  const Transition* transitions;
  float* deltas;

  SHOAL_FN void operator()(int row, LossSums<float>& sums) const {
    const float live = transitions[row].first >= 0 ? 1 : 0;
    store_row(deltas, row, 1, [&](int) { return -live; });
    sums.terms[kSampleCount] += live;
    sums.terms[kPolicyLoss] -= live * critic.finish(row)[0];
  }
};

/// From the derivatives by the actions to those by the actor's outputs.
struct BackThroughTanh {
  ActionColumns<float> actions;
  ActionColumns<const float> by_actions;
  float* deltas;

  SHOAL_FN void operator()(int row) const {
    store_row(deltas, row, actions.size,
              [&](int i) { return by_actions.at(row, i) * activation_slope(Activation::kTanh, actions.at(row, i)); });
  }
};

struct FollowParameters {
  float* targets;
  const float* parameters;
  float share;

  template <class F>
  SHOAL_FN void operator()(int /*row*/, int index, F /*lanes*/) const {
    const F target = load<F>(targets + index);
    store(targets + index, target + share * (load<F>(parameters + index) - target));
  }
};

}  // namespace shoal::kernels::layered
