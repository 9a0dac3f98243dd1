// What agents saw, did and earned, as [time][environment][agent]. Rollouts and replay buffers share this layout.
// A row is one agent of one environment, env * agents + slot, and a sample is one row at one step, step * rows + row.
#pragma once

#include "kernels/device/encoded.h"

namespace shoal::kernels {

/// Observations come in frames: one before each step, one after the last, and then the final observations of truncated
/// episodes. An environment's truncations lie at least `time_limit` steps apart, so each `time_limit` steps share one
/// final frame.
struct Frames {
  static Frames of_rollout(int steps, int time_limit) { return {steps, time_limit, (steps - 1) / time_limit + 1}; }
  /// A ring buffer's steps need not start at a multiple of the time limit, and so may need one more final frame.
  static Frames of_ring(int steps, int time_limit) { return {steps, time_limit, (steps - 1) / time_limit + 2}; }

  SHOAL_FN int count() const { return steps + 1 + finals; }
  SHOAL_FN int final_frame(int step) const { return steps + 1 + step / time_limit; }

  // Positions in a ring buffer, with `step` counted from the start of training.
  SHOAL_FN int ring_step(std::int64_t step) const { return static_cast<int>(step % steps); }
  SHOAL_FN int ring_frame(std::int64_t step) const { return static_cast<int>(step % (steps + 1)); }
  SHOAL_FN int ring_final_frame(std::int64_t step) const {
    return steps + 1 + static_cast<int>(step / time_limit % finals);
  }

  int steps, time_limit, finals;
};

struct Experience {
  Frames frames;
  int rows;
  int agents;  // rows per environment
  int observation_size, state_size, action_size;
  Heads heads;
  EncodedRows observations;  // [frame][row][observation_size]
  EncodedRows states;        // [frame][env][state_size], for a central critic; or null
  std::uint8_t* active;      // [frame][row]: whether the agent was in its episode, and see `deciding`
  std::uint8_t* masks;       // [frame][row][heads.total], or null
  int* actions;              // [step][row][action_size]: choices, then the bits of floats whose bounds are -1 and 1
  float* rewards;            // [step][row]
  std::uint8_t* outcomes;    // [step][row]: 0, kTerminated or kTruncated
  // [frame][row], or null without turns. A rollout's agents are active only where they decide, except in the frames
  // that a rollout or an episode is cut at: the first, the one after the last step, and the final ones.
  const std::uint8_t* deciding = nullptr;

  SHOAL_FN int envs() const { return rows / agents; }
  SHOAL_FN int sample_count() const { return frames.steps * rows; }
  SHOAL_FN int observation_count() const { return frames.count() * rows; }
  SHOAL_FN bool waits(int observation) const { return deciding != nullptr && deciding[observation] == 0; }
  SHOAL_FN int action(std::size_t sample, int index) const { return actions[sample * action_size + index]; }
  SHOAL_FN const std::uint8_t* mask(std::size_t sample) const {
    return masks != nullptr ? masks + sample * heads.total : nullptr;
  }
};

}  // namespace shoal::kernels
