#include "sim/team_arrays.h"

namespace shoal::sim {

TeamArrays::TeamArrays(kernels::Backend& backend, Team members, int envs, kernels::RolloutFrames frames)
    : team(std::move(members)),
      frames(frames),
      rows(static_cast<std::size_t>(envs) * team.agents),
      observations(backend, frame_count() * rows * team.observation_size),
      active(backend, frame_count() * rows),
      masks(backend, frame_count() * rows * team.mask_size()),
      actions(backend, frames.steps * rows * team.actions.size),
      rewards(backend, frames.steps * rows),
      outcomes(backend, frames.steps * rows) {}

void TeamArrays::connect(detail::SimIo& io, int step, int next_step) const {
  for (std::size_t i = 0; i < team.groups.size(); ++i) {
    const std::size_t sample = step * rows + team.first_slots[i];
    const std::size_t next = frame(next_step) * rows + team.first_slots[i];
    const std::size_t last = final_frame(step) * rows + team.first_slots[i];
    io.groups[team.groups[i]] = {
        .row_stride = team.agents,
        .observation_size = team.observation_size,
        .action_size = team.actions.size,
        .heads = heads_of(team.actions.choices),
        .low = team.bounds().low,
        .high = team.bounds().high,
        .actions = actions.data() + sample * team.actions.size,
        .rewards = rewards.data() + sample,
        .outcomes = outcomes.data() + sample,
        .observations = {observations.data() + next * team.observation_size,
                         observations.data() + last * team.observation_size},
        .active = {active.data() + next, active.data() + last},
        .masks = masks.data() + next * team.mask_size(),
    };
  }
}

kernels::ActBatch TeamArrays::act_batch(int step, const kernels::ActionNoise& noise) const {
  const std::size_t first = frame(step) * rows;
  return {.envs = static_cast<int>(rows / team.agents),
          .agents = team.agents,
          .action_size = team.actions.size,
          .heads = heads_of(team.actions.choices),
          .bounds = team.bounds(),
          .greedy = false,
          .noise = noise,
          .observations = observations.data() + first * team.observation_size,
          .active = active.data() + first,
          .masks = masks.data() + first * team.mask_size(),
          .actions = actions.data() + step * rows * team.actions.size,
          .ended = outcomes.data() + (step + frames.steps - 1) % frames.steps * rows};
}

}  // namespace shoal::sim
