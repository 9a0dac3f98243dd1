// Single transitions from a replay buffer, for actor-critic learners.
#pragma once

#include "engine/algorithms/replay_buffer.h"

namespace shoal::engine {

/// An n-step return: `reward` + `discount` * the value of the observation `next`.
struct Transition {
  int observation = -1;  // frame * rows + row, or -1 for an empty draw, which the losses skip
  int sample = -1;       // step * rows + row, for its action
  int next = -1;
  float reward = 0, discount = 0;
};

/// Draws uniformly. A transition spans `n_step` steps, or fewer where the agent's episode or the data ends first.
struct TransitionDraws : ReplayDraws {
  int n_step;
  float gamma;
  bool is_joint = false;  // whether each `ring.agents` neighbouring draws are the agents of one environment and step

  SHOAL_FN Transition draw(int index) const {
    if (!clock->learns) return {};
    const int together = is_joint ? ring.agents : 1;
    auto random = stream(kernels::Purpose::kReplay, index / together);
    const kernels::Frames& frames = ring.frames;
    const std::int64_t start = end() - 1 - below(random, stored());
    const int row = below(random, ring.rows / together) * together + index % together;
    Transition drawn{frames.ring_frame(start) * ring.rows + row, frames.ring_step(start) * ring.rows + row, -1, 0, 1};
    if (ring.active[drawn.observation] == 0) return {};
    for (std::int64_t step = start; step < shoal::min(start + n_step, end()); ++step) {
      const int sample = frames.ring_step(step) * ring.rows + row;
      const int outcome = ring.outcomes[sample];
      const int next_frame =
          outcome == detail::kTruncated ? frames.ring_final_frame(step) : frames.ring_frame(step + 1);
      drawn.next = next_frame * ring.rows + row;
      drawn.reward += drawn.discount * ring.rewards[sample];
      drawn.discount *= outcome == detail::kTerminated ? 0 : gamma;
      if (outcome != 0) break;
    }
    return drawn;
  }
};

struct DrawTransitions {
  TransitionDraws draws;
  Transition* transitions;

  SHOAL_FN void operator()(int index) const { transitions[index] = draws.draw(index); }
};

struct RowsOfTransitions {
  const Transition* transitions;
  bool at_end;

  SHOAL_FN int operator()(int row) const { return at_end ? transitions[row].next : transitions[row].observation; }
};

/// Calls `write(index, value)` for an action as a critic sees it: one-hot choices, or values between -1 and 1.
/// `bounds` is null where the values are in those units already.
SHOAL_FN void encode_action(const int* action, int size, const kernels::Heads& heads, const kernels::Bounds* bounds,
                            const auto& write) {
  for (int i = 0; i < size && heads.count == 0; ++i) {
    const auto value = detail::bit_cast<float>(action[i]);
    write(i, bounds != nullptr ? bounds[i].unit_of(value) : value);
  }
  for (int head = 0, first = 0; head < heads.count; first += heads.sizes[head++]) {
    for (int choice = 0; choice < heads.sizes[head]; ++choice)
      write(first + choice, choice == action[head] ? 1.f : 0.f);
  }
}

}  // namespace shoal::engine
