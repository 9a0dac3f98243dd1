#pragma once

#include "backend.h"
#include "sim/team.h"

namespace shoal::sim {

/// What one team of a shard sees, does and earns. A row is one agent of one environment. With history the frames are
/// those of RolloutFrames; without, there is one for the current observations and one for final ones.
struct TeamArrays {
  TeamArrays(kernels::Backend& backend, Team members, int envs, kernels::RolloutFrames frames);

  std::size_t frame(int step) const { return team.keeps_history ? step : 0; }
  std::size_t final_frame(int step) const { return team.keeps_history ? frames.final_frame(step) : 1; }
  std::size_t frame_count() const { return team.keeps_history ? frames.count() : 2; }

  /// Points the team's groups at one step's arrays, with the observations that follow going before `next_step`.
  void connect(detail::SimIo& io, int step, int next_step) const;
  kernels::ActBatch act_batch(int step, const kernels::ActionNoise& noise) const;

  Team team;
  kernels::RolloutFrames frames;
  std::size_t rows;
  kernels::Buffer<float> observations;     // [frame][row][observation_size]
  kernels::Buffer<std::uint8_t> active;    // [frame][row]
  kernels::Buffer<std::uint8_t> masks;     // [frame][row][mask_size]
  kernels::Buffer<int> actions;            // [step][row][actions.size]; the bits of floats where continuous
  kernels::Buffer<float> rewards;          // [step][row]
  kernels::Buffer<std::uint8_t> outcomes;  // [step][row]
};

}  // namespace shoal::sim
