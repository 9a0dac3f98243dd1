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
        type(agent_set.observation_type == ObservationType::kBit && !agent_set.keeps_history
                 ? ObservationType::kByte
                 : agent_set.observation_type),
        observations(backend, frame_count() * rows * kernels::EncodedRows::row_bytes(type, agent_set.observation_size)),
        unpacked(backend, type == ObservationType::kBit ? 2 * rows * agent_set.observation_size : 0),
        active(backend, frame_count() * rows),
        deciding(backend, agent_set.takes_turns ? active.size() : 0),
        masks(backend, frame_count() * rows * agent_set.mask_size()),
        actions(backend, frames.steps * rows * agent_set.actions.size),
        bounds(backend, kernels::bounds_of(agent_set.actions)),
        rewards(backend, frames.steps * rows),
        shaped_rewards(backend, agent_set.has_shaped_rewards ? rewards.size() : 0),
        outcomes(backend, frames.steps * rows) {}

  std::size_t frame(int step) const { return agent_set.keeps_history ? step : 0; }
  std::size_t final_frame(int step) const { return agent_set.keeps_history ? frames.final_frame(step) : 1; }
  std::size_t frame_count() const { return agent_set.keeps_history ? frames.count() : 2; }
  /// From a row of [frame][row] on.
  kernels::EncodedRows observations_from(std::size_t row) const {
    return kernels::EncodedRows(observations.data(), type).from(row, agent_set.observation_size);
  }
  /// [frame][row]: whose actions count.
  const kernels::Buffer<std::uint8_t>& acting() const { return agent_set.takes_turns ? deciding : active; }

  /// [frame][row][observation_size].
  std::vector<float> download_observations(kernels::Backend backend) const {
    std::vector<std::uint8_t> stored = observations.download(backend);
    const int size = agent_set.observation_size;
    std::vector<float> values(frame_count() * rows * size);
    for (std::size_t row = 0; row < frame_count() * rows; ++row) {
      const kernels::EncodedRows own = kernels::EncodedRows(stored.data(), type).from(row, size);
      for (int i = 0; i < size; ++i) values[row * size + i] = own[i];
    }
    return values;
  }

  /// Points the agent set's groups at the arrays of `step`. New observations go to the frame of `next_step`.
  void connect(detail::SimIo& io, int step, int next_step) const {
    for (std::size_t i = 0; i < agent_set.groups.size(); ++i) {
      const std::size_t sample = step * rows + agent_set.first_slots[i];
      const std::size_t next = frame(next_step) * rows + agent_set.first_slots[i];
      const std::size_t last = final_frame(step) * rows + agent_set.first_slots[i];
      const auto observed = [&](detail::Moment moment, std::size_t row) -> void* {
        if (unpacked.size() == 0) return observations_from(row).data;
        return unpacked.data() + (moment * rows + agent_set.first_slots[i]) * agent_set.observation_size;
      };
      const auto unless_empty = [](const auto& buffer, std::size_t index) {
        return buffer.size() > 0 ? buffer.data() + index : nullptr;
      };
      io.groups[agent_set.groups[i]] = {
          .row_stride = agent_set.agents,
          .observation_size = agent_set.observation_size,
          .action_size = agent_set.actions.size,
          .heads = heads_of(agent_set.actions),
          .bounds = bounds.data(),
          .actions = actions.data() + sample * agent_set.actions.size,
          .rewards = rewards.data() + sample,
          .shaped_rewards = unless_empty(shaped_rewards, sample),
          .outcomes = outcomes.data() + sample,
          .observations = {observed(detail::kCurrent, next), observed(detail::kFinal, last)},
          .active = {active.data() + next, active.data() + last},
          .deciding = {unless_empty(deciding, next), unless_empty(deciding, last)},
          .masks = {masks.data() + next * agent_set.mask_size(), masks.data() + last * agent_set.mask_size()},
      };
    }
  }

  kernels::ActBatch act_batch(int step, const kernels::ActionNoise& noise) const {
    const std::size_t first = frame(step) * rows;
    return {.envs = static_cast<int>(rows / agent_set.agents),
            .agents = agent_set.agents,
            .action_size = agent_set.actions.size,
            .heads = heads_of(agent_set.actions),
            .bounds = bounds.data(),
            .greedy = false,
            .noise = noise,
            .observations = observations_from(first),
            .active = acting().data() + first,
            .masks = masks.data() + first * agent_set.mask_size(),
            .actions = actions.data() + step * rows * agent_set.actions.size,
            .ended = outcomes.data() + (step + frames.steps - 1) % frames.steps * rows};
  }

  AgentSet agent_set;
  kernels::Frames frames;
  std::size_t rows;
  ObservationType type;                        // as stored: only a history packs bits
  kernels::Buffer<std::uint8_t> observations;  // [frame][row], as EncodedRows
  kernels::Buffer<std::uint8_t> unpacked;  // [moment][row][observation_size]: the bits of a step, until they are packed
  kernels::Buffer<std::uint8_t> active;    // [frame][row]
  kernels::Buffer<std::uint8_t> deciding;  // [frame][row], or empty
  kernels::Buffer<std::uint8_t> masks;     // [frame][row][mask_size]
  kernels::Buffer<int> actions;            // [step][row][actions.size]; the bits of floats where continuous
  kernels::Buffer<kernels::Bounds> bounds;  // of each continuous value
  kernels::Buffer<float> rewards;           // [step][row]
  kernels::Buffer<float> shaped_rewards;    // [step][row], or empty
  kernels::Buffer<std::uint8_t> outcomes;   // [step][row]
};

}  // namespace shoal::engine
