#pragma once

#include "engine/sim/agent_set.h"
#include "kernels/device/backend.h"
#include "kernels/sim/experience.h"

namespace shoal::engine {

/// The observations, actions and rewards of one agent set in one shard. A row is one agent of one environment. With
/// `keeps_history` the frames are as in kernels::Frames; otherwise there are two, the current and the final.
struct AgentArrays {
  AgentArrays(kernels::Backend backend, AgentSet members, int envs, kernels::Frames frames)
      : agent_set(std::move(members)),
        frames(frames),
        rows(static_cast<std::size_t>(envs) * agent_set.agents),
        observations(backend, frame_count() * rows * agent_set.observation_size),
        active(backend, frame_count() * rows),
        masks(backend, frame_count() * rows * agent_set.mask_size()),
        actions(backend, frames.steps * rows * agent_set.actions.size),
        rewards(backend, frames.steps * rows),
        outcomes(backend, frames.steps * rows) {}

  std::size_t frame(int step) const { return agent_set.keeps_history ? step : 0; }
  std::size_t final_frame(int step) const { return agent_set.keeps_history ? frames.final_frame(step) : 1; }
  std::size_t frame_count() const { return agent_set.keeps_history ? frames.count() : 2; }

  /// Points the agent set's groups at the arrays of `step`. New observations go to the frame of `next_step`.
  void connect(detail::SimIo& io, int step, int next_step) const {
    for (std::size_t i = 0; i < agent_set.groups.size(); ++i) {
      const std::size_t sample = step * rows + agent_set.first_slots[i];
      const std::size_t next = frame(next_step) * rows + agent_set.first_slots[i];
      const std::size_t last = final_frame(step) * rows + agent_set.first_slots[i];
      io.groups[agent_set.groups[i]] = {
          .row_stride = agent_set.agents,
          .observation_size = agent_set.observation_size,
          .action_size = agent_set.actions.size,
          .heads = heads_of(agent_set.actions.choices),
          .low = agent_set.bounds().low,
          .high = agent_set.bounds().high,
          .actions = actions.data() + sample * agent_set.actions.size,
          .rewards = rewards.data() + sample,
          .outcomes = outcomes.data() + sample,
          .observations = {observations.data() + next * agent_set.observation_size,
                           observations.data() + last * agent_set.observation_size},
          .active = {active.data() + next, active.data() + last},
          .masks = {masks.data() + next * agent_set.mask_size(), masks.data() + last * agent_set.mask_size()},
      };
    }
  }

  kernels::ActBatch act_batch(int step, const kernels::ActionNoise& noise) const {
    const std::size_t first = frame(step) * rows;
    return {.envs = static_cast<int>(rows / agent_set.agents),
            .agents = agent_set.agents,
            .action_size = agent_set.actions.size,
            .heads = heads_of(agent_set.actions.choices),
            .bounds = agent_set.bounds(),
            .greedy = false,
            .noise = noise,
            .observations = observations.data() + first * agent_set.observation_size,
            .active = active.data() + first,
            .masks = masks.data() + first * agent_set.mask_size(),
            .actions = actions.data() + step * rows * agent_set.actions.size,
            .ended = outcomes.data() + (step + frames.steps - 1) % frames.steps * rows};
  }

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
