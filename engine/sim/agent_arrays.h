#pragma once

#include "engine/sim/agent_set.h"
#include "kernels/device/backend.h"
#include "kernels/sim/experience.h"

namespace shoal::engine {

/// The observations, actions and rewards of one agent set in one shard. A row is one agent of one environment. With
/// `keeps_history` the frames are as in kernels::Frames; otherwise there are two, the current and the final.
struct AgentArrays {
  AgentArrays(kernels::Backend backend, AgentSet members, int envs, kernels::Frames frames);

  std::size_t frame(int step) const { return agent_set.keeps_history ? step : 0; }
  std::size_t final_frame(int step) const { return agent_set.keeps_history ? frames.final_frame(step) : 1; }
  std::size_t frame_count() const { return agent_set.keeps_history ? frames.count() : 2; }

  /// Points the agent set's groups at the arrays of `step`. New observations go to the frame of `next_step`.
  void connect(detail::SimIo& io, int step, int next_step) const;
  kernels::ActBatch act_batch(int step, const kernels::ActionNoise& noise) const;

  AgentSet agent_set;
  kernels::Frames frames;
  std::size_t rows;
  kernels::Buffer<float> observations;     // [frame][row][observation_size]
  kernels::Buffer<std::uint8_t> active;    // [frame][row]
  kernels::Buffer<std::uint8_t> masks;     // [frame][row][mask_size]
  kernels::Buffer<int> actions;            // [step][row][actions.size]; the bits of floats where continuous
  kernels::Buffer<float> rewards;          // [step][row]
  kernels::Buffer<std::uint8_t> outcomes;  // [step][row]
};

}  // namespace shoal::engine
