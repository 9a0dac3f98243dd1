// The targets and losses of DDPG and TD3, as functors on one row of a chunk. For one transition the losses are
//   critics  (Q(s, a) - y)^2 / 2 each, where y = reward + discount * the least target critic's Q(s', a')
//            and a' is the target actor's action, with clipped noise
//   actor    -Q(s, tanh(actor(s))), by the first critic
#pragma once

#include "engine/algorithms/replay_buffer.h"
#include "engine/algorithms/value_fit.h"
#include "kernels/nn/activations.h"

namespace shoal::engine::ddpg {

using namespace kernels;

inline constexpr int kPolicyLoss = kSampleCount + 1;

/// The values that change between iterations, in device memory.
struct Scheduled {
  std::int64_t steps_before;  // steps that each environment took before this iteration
  std::uint32_t draws_before;
  float noise_std;
  bool warming_up;  // acts at random, and draws no transition
};

/// One update's draws from a shard's buffer, once the iteration's rollout is in it.
struct ReplayBatch {
  Experience ring;
  const Scheduled* scheduled;
  std::uint64_t seed;
  int first_env, first_group;
  int rollout_steps;
  int update;  // within the iteration
  int n_step;
  float gamma;
  float smoothing_std, smoothing_clip;  // of the noise on the target's action

  SHOAL_FN RandomStream<int> stream(Purpose purpose, int index) const {
    return {seed, purpose, first_group, first_env, index, static_cast<int>(scheduled->draws_before + update)};
  }
  SHOAL_FN Transition draw(int index) const {
    if (scheduled->warming_up) return {};
    return draw_transition(ring, scheduled->steps_before + rollout_steps, n_step, gamma,
                           stream(Purpose::kReplay, index));
  }
};

struct DrawTransitions {
  ReplayBatch batch;
  int first;
  Transition* transitions;

  SHOAL_FN void operator()(int row) const { transitions[row] = batch.draw(first + row); }
};

struct RowsOfTransitions {
  const Transition* transitions;
  bool at_end;

  SHOAL_FN int operator()(int row) const { return at_end ? transitions[row].next : transitions[row].observation; }
};

/// The last columns of a critic's inputs, or of their gradient.
template <class T>
struct ActionColumns {
  T* matrix;
  int inputs, size;

  SHOAL_FN T& at(int row, int index) const { return matrix[row * padded(inputs) + inputs - size + index]; }
};

struct PutStoredActions {
  const Transition* transitions;
  const int* stored;
  ActionColumns<float> actions;

  SHOAL_FN void operator()(int row) const {
    const std::ptrdiff_t entry = transitions[row].sample;
    for (int i = 0; i < actions.size && entry >= 0; ++i)
      actions.at(row, i) = detail::bit_cast<float>(stored[entry * actions.size + i]);
  }
};

struct PutActorsActions {
  ActionColumns<float> actions;
  ReplayBatch batch;
  int first;
  bool smoothed;

  SHOAL_FN void operator()(int row, Outputs<float> outputs) const {
    RandomStream<int> random = batch.stream(Purpose::kSmoothing, first + row);
    for (int i = 0; i < actions.size; ++i) {
      const float noise = smoothed ? batch.smoothing_std * random.normal() : 0;
      actions.at(row, i) = shoal::clamp(
          shoal::tanh(outputs[i]) + shoal::clamp(noise, -batch.smoothing_clip, batch.smoothing_clip), -1.f, 1.f);
    }
  }
};

struct MinTargetQ {
  const Transition* transitions;
  bool is_first;
  float* targets;

  SHOAL_FN void operator()(int row, Outputs<float> q) const {
    const float target = transitions[row].reward + transitions[row].discount * q[0];
    targets[row] = is_first ? target : shoal::min(targets[row], target);
  }
};

struct DifferentiateCriticLoss {
  const Transition* transitions;
  const float* targets;
  ValueFit* fits;  // [row], to add to; null for a second critic

  SHOAL_FN void operator()(int row, Outputs<float> q, LossSums<float>& sums) const {
    const bool live = transitions[row].sample >= 0;
    const float error = live ? q[0] - targets[row] : 0;
    q[0] = error;
    sums.terms[kCriticTerm] += 0.5f * error * error;
    if (!live || fits == nullptr) return;
    sums.terms[kSampleCount] += 1;
    fits[row].add(error, targets[row]);
  }
};

struct DifferentiateActorLoss {
  const Transition* transitions;

  SHOAL_FN void operator()(int row, Outputs<float> q, LossSums<float>& sums) const {
    const float live = transitions[row].sample >= 0 ? 1 : 0;
    sums.terms[kSampleCount] += live;
    sums.terms[kPolicyLoss] -= live * q[0];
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

/// Returns the sums at one index of the batch, and clears them.
struct TakeFit {
  ValueFit* fits;

  SHOAL_FN ValueFit operator()(int row) const {
    const ValueFit fit = fits[row];
    fits[row] = {};
    return fit;
  }
};

struct PolyakUpdate {
  float* targets;
  const float* parameters;
  float tau;

  template <class F>
  SHOAL_FN void operator()(int /*row*/, int index, F /*lanes*/) const {
    const F target = load<F>(targets + index);
    store(targets + index, target + tau * (load<F>(parameters + index) - target));
  }
};

}  // namespace shoal::engine::ddpg
