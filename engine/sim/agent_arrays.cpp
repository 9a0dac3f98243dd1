#include "engine/sim/agent_arrays.h"

namespace shoal::engine {

AgentArrays::AgentArrays(kernels::Backend backend, AgentSet members, int envs, kernels::Frames frames)
    : agent_set(std::move(members)),
      frames(frames),
      rows(static_cast<std::size_t>(envs) * agent_set.agents),
      observations(backend, frame_count() * rows * agent_set.observation_size),
      active(backend, frame_count() * rows),
      masks(backend, frame_count() * rows * agent_set.mask_size()),
      actions(backend, frames.steps * rows * agent_set.actions.size),
      rewards(backend, frames.steps * rows),
      outcomes(backend, frames.steps * rows) {}

void AgentArrays::connect(detail::SimIo& io, int step, int next_step) const {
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
        .masks = masks.data() + next * agent_set.mask_size(),
    };
  }
}

kernels::ActBatch AgentArrays::act_batch(int step, const kernels::ActionNoise& noise) const {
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

}  // namespace shoal::engine
