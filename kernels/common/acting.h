// One step's observations, and where their actions go.
#pragma once

#include "common/categorical.h"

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
  float low, high;
  bool greedy;
  ActionNoise noise;
  const float* observations;   // [row][observation_size]
  const std::uint8_t* active;  // [row]; the others' actions are left unspecified
  const std::uint8_t* masks;   // [row][heads.total], or null
  void* actions;               // [row][action_size] of int or float
  float* log_probs;            // [row], or null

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
      action<float>(row, index) = low + (high - low) * draw;
    } else {
      action<int>(row, index) = uniform_choice(draw, heads.sizes[index], masks ? mask(row) + first_choice : nullptr);
    }
  }

  /// Picks one row's action from its logits, which it overwrites.
  SHOAL_FN void choose(int row, Outputs<float> logits) const {
    apply_mask(logits, heads.total, mask(row));
    auto random = noise.stream(row / agents, row % agents);
    const float log_prob =
        choose_action(logits, heads, greedy, random, [&](int head, int choice) { action<int>(row, head) = choice; });
    if (log_probs != nullptr) log_probs[row] = log_prob;
  }
};

}  // namespace shoal::kernels
