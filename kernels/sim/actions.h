// One step's observations, and where their actions go.
#pragma once

#include <cstring>
#include <vector>

#include "kernels/device/encoded.h"

namespace shoal::kernels {

using detail::Bounds;

/// The legal choice that a draw from [0, 1) falls on, all being equally likely. `mask` is [size], or null.
SHOAL_FN int uniform_choice(float draw, int size, const std::uint8_t* mask) {
  if (mask == nullptr) return to_int(draw * to_float(size));
  int legal = 0;
  for (int k = 0; k < size; ++k) legal += mask[k];
  int skipped = to_int(draw * to_float(legal));
  for (int k = 0; k < size; ++k) {
    if (mask[k] != 0 && skipped-- == 0) return k;
  }
  return 0;
}

inline Heads heads_of(const std::vector<int>& choices, bool has_continuous_values = false) {
  Heads heads{.is_mixed = has_continuous_values && !choices.empty()};
  for (const int size : choices) {
    heads.sizes[heads.count++] = size;
    heads.total += size;
  }
  return heads;
}

inline Heads heads_of(const ActionSpace& actions) { return heads_of(actions.choices, actions.is_continuous()); }

inline std::vector<Bounds> bounds_of(const ActionSpace& actions) {
  std::vector<Bounds> bounds(actions.low.size());
  for (std::size_t i = 0; i < bounds.size(); ++i) bounds[i] = {actions.low[i], actions.high[i]};
  return bounds;
}

/// On the host. Quick where few of the flags, each 0 or 1, are set.
inline std::vector<int> flagged_rows(const std::uint8_t* flags, int rows) {
  std::vector<int> found;
  for (int row = 0; const void* next = std::memchr(flags + row, 1, rows - row); row = found.back() + 1)
    found.push_back(static_cast<int>(static_cast<const std::uint8_t*>(next) - flags));
  return found;
}

/// The keys of the random streams that actions are sampled from.
struct ActionNoise {
  std::uint64_t seed;
  int first_env;                    // global index
  int first_group;                  // tells the policies apart
  const std::uint32_t* first_step;  // in device memory, so that a replayed graph draws afresh; may be null
  std::uint32_t step;               // relative to `*first_step`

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
  Heads heads;           // none for continuous actions
  const Bounds* bounds;  // of each continuous value
  bool greedy;
  ActionNoise noise;
  EncodedRows observations;             // [row][observation_size]
  const std::uint8_t* active;           // [row]: who decides. A network leaves the other rows' actions alone.
  const std::uint8_t* masks;            // [row][heads.total], or null
  void* actions;                        // [row][action_size] of int or float
  float* log_probs = nullptr;           // [row]
  float* raw_actions = nullptr;         // [row][action_size]: as Experience::actions, where any value is continuous
  float* hidden_state = nullptr;        // [row][size], of a recurrent actor
  const std::uint8_t* ended = nullptr;  // [row]: whether the step before ended the agent's episode
  float* values = nullptr;              // [row], in a rollout to learn from: see `Network::estimate_values`
  int step = 0;                         // within that rollout
  // [row], where other networks play the rest. The hidden state of those other rows is left unspecified.
  const std::uint8_t* playing = nullptr;
  float* probabilities = nullptr;  // [row][heads.total]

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
    if (index >= heads.count) {
      const auto [low, high] = bounds[index - heads.count];
      action<float>(row, index) = low + (high - low) * draw;
      return;
    }
    const int choice = uniform_choice(draw, heads.sizes[index], masks ? mask(row) + first_choice : nullptr);
    action<int>(row, index) = heads.is_mixed ? detail::bit_cast<int>(to_float(choice)) : choice;
  }
};

}  // namespace shoal::kernels
