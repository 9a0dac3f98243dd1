#pragma once

#include "engine/algorithms/ddpg/losses.h"
#include "kernels/sim/actions.h"

namespace shoal::engine::ddpg {

/// Adds noise to a deterministic actor's actions: an Ornstein-Uhlenbeck process, which a `theta` of 1 makes Gaussian.
struct Explore {
  ActBatch batch;
  const ReplayClock* clock;
  float theta;
  float* noise;  // [row][action_size], in units where the bounds are -1 and 1

  SHOAL_FN void operator()(int row) const {
    auto random = batch.noise.stream(row / batch.agents, row % batch.agents);
    const float kept = batch.ended[row] != 0 ? 0 : 1 - theta;
    for (int i = 0; i < batch.action_size; ++i) {
      const std::size_t index = static_cast<std::size_t>(row) * batch.action_size + i;
      float& action = batch.action<float>(row, i);
      if (clock->warming_up) {
        batch.set_uniform(row, i, 0, random.uniform());
      } else {
        noise[index] = kept * noise[index] + clock->noise * random.normal();
        action = batch.bounds[i].action_of(batch.bounds[i].unit_of(action) + noise[index]);
      }
      batch.raw_actions[index] = batch.bounds[i].unit_of(action);
    }
  }
};

}  // namespace shoal::engine::ddpg
