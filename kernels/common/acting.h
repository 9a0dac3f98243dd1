// One step's observations, and where their actions go.
#pragma once

#include "common/gaussian.h"

namespace shoal::kernels {

/// Keys the draws for actions.
struct ActionNoise {
  std::uint64_t seed;
  int first_env;                    // global index
  int first_group;                  // tells the policies apart
  const std::uint32_t* first_step;  // in device memory, so that a replayed graph draws afresh; may be null
  std::uint32_t step;               // counted from it

  template <class Int>
  SHOAL_FN RandomStream<Int> stream(Int env, Int slot) const {
    const auto time = static_cast<int>(step + (first_step != nullptr ? *first_step : 0));
    return {seed, Purpose::kAction, first_group, env + first_env, slot, splat<Int>(time)};
  }
};

/// A row is one agent of one environment: row = env * agents + slot.
struct ActBatch {
  int envs;
  int agents;
  int action_size;
  Heads heads;  // none for continuous actions
  Bounds bounds;
  bool greedy;
  ActionNoise noise;
  const float* observations;            // [row][observation_size]
  const std::uint8_t* active;           // [row]; the others' actions are left unspecified
  const std::uint8_t* masks;            // [row][heads.total], or null
  void* actions;                        // [row][action_size] of int or float
  float* log_probs = nullptr;           // [row]
  float* draws = nullptr;               // [row][action_size]: a Gaussian's, before they are clipped and scaled
  float* memory = nullptr;              // [row][gru_size]
  const std::uint8_t* ended = nullptr;  // [row]: whether the step before ended the agent's episode
  float* values = nullptr;              // [row], in a rollout to learn from: see `Network::estimate_values`
  int step = 0;                         // of that rollout

  SHOAL_FN int rows() const { return envs * agents; }

  SHOAL_FN const std::uint8_t* mask(std::size_t row) const {
    return masks != nullptr ? masks + row * heads.total : nullptr;
  }

  template <class T>
  SHOAL_FN T& action(std::size_t row, int index) const {
    return static_cast<T*>(actions)[row * action_size + index];
  }

  /// Sets one value of a uniformly random action. `first_choice` is the sum of the sizes of the heads before it.
  SHOAL_FN void set_uniform(int row, int index, int first_choice, float draw) const {
    if (heads.count == 0) {
      action<float>(row, index) = bounds.low + (bounds.high - bounds.low) * draw;
    } else {
      action<int>(row, index) = uniform_choice(draw, heads.sizes[index], masks ? mask(row) + first_choice : nullptr);
    }
  }

  /// Picks the actions of a row, or of lanes of rows, from an actor's masked outputs, which it overwrites.
  /// `store(array, stride, value)` sets array[row * stride].
  template <class F, int kStride, class Store>
  SHOAL_FN void choose(IntOf<F> row, Outputs<F, kStride> outputs, bool deterministic, const Store& store) const {
    const IntOf<F> env = row / agents;
    auto random = noise.stream(env, row - env * agents);
    const auto set_value = [&](int index, F unit) {
      store(static_cast<float*>(actions) + index, action_size, bounds.action_of(unit));
      if (draws != nullptr) store(draws + index, action_size, unit);
    };
    F log_prob{};
    if (heads.count > 0) {
      log_prob = choose_action(outputs, heads, greedy, random, [&](int head, IntOf<F> choice) {
        store(static_cast<int*>(actions) + head, action_size, choice);
      });
    } else if (deterministic) {
      SHOAL_KEEP_LOOP
      for (int index = 0; index < action_size; ++index) set_value(index, shoal::tanh(outputs[index]));
    } else {
      log_prob = draw_gaussian(outputs, action_size, greedy, random, set_value);
    }
    if (log_probs != nullptr) store(log_probs, 1, log_prob);
  }

  /// The same for one row, whose mask it applies.
  SHOAL_FN void choose(int row, Outputs<float> outputs, bool deterministic) const {
    apply_mask(outputs, heads, mask(row));
    choose(row, outputs, deterministic,
           [&](auto* array, std::size_t stride, auto value) { array[row * stride] = value; });
  }
};

}  // namespace shoal::kernels
