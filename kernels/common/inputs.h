#pragma once

#include "common/network_shape.h"
#include "common/normalizer.h"
#include "common/rollout.h"

namespace shoal::kernels {

/// What a net is fed for a row: the normalised observation, the agent's one-hot id, then for a central critic the
/// normalised state of the row's environment.
struct Inputs {
  Inputs(const NetworkShape& shape, Net net, Normalizer normalizer, const float* observations,
         const float* states = nullptr, int agents = 1)
      : observations(observations),
        states(states),
        normalizer(normalizer),
        observation_size(shape.observation_size),
        ids(shape.agent_ids),
        state_size(net == kActor ? 0 : shape.state_size),
        agents(agents),
        stride(padded(shape.towers[net].inputs())) {}

  Inputs(const NetworkShape& shape, Net net, Normalizer normalizer, const RolloutView& rollout)
      : Inputs(shape, net, normalizer, rollout.observations, rollout.states, rollout.agents) {}

  SHOAL_FN const float* observation(int row) const {
    return observations + static_cast<std::size_t>(row) * observation_size;
  }
  SHOAL_FN const float* state(int row) const { return states + static_cast<std::size_t>(row / agents) * state_size; }

  /// 0 in the columns that follow.
  SHOAL_FN float at(int row, int column) const {
    if (column < observation_size) return normalizer.apply(observation(row)[column], column);
    column -= observation_size;
    if (column < ids) return row % ids == column ? 1.f : 0.f;
    column -= ids;
    return column < state_size ? normalizer.apply(state(row)[column], observation_size + column) : 0.f;
  }

  const float* observations;  // [row][observation_size]
  const float* states;        // [row / agents][state_size]
  Normalizer normalizer;
  int observation_size, ids, state_size, agents;
  int stride;  // of the net's inputs
};

}  // namespace shoal::kernels
