#pragma once

#include "common/network_shape.h"
#include "common/normalizer.h"
#include "common/rollout.h"

namespace shoal::kernels {

/// One of a net's inputs, for any row.
struct InputColumn {
  SHOAL_FN float operator()(int row) const {
    if (first == nullptr) return ids > 0 && row % ids == id ? 1.f : 0.f;
    const std::size_t index = rows_per_value > 1 ? row / rows_per_value : row;
    return normalizer.apply(first[index * stride], mean, scale);
  }

  Normalizer normalizer;
  const float* first = nullptr;  // null for an id, and for padding
  int stride = 0, rows_per_value = 1;
  float mean = 0, scale = 0;
  int ids = 0, id = 0;
};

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

  /// Those that follow the inputs give 0.
  SHOAL_FN InputColumn column(int index) const {
    const auto normalized = [&](const float* first, int size, int rows_per_value, int at) {
      return InputColumn{normalizer, first, size, rows_per_value, normalizer.mean[at], normalizer.scale[at]};
    };
    if (index < observation_size) return normalized(observations + index, observation_size, 1, index);
    const int id = index - observation_size;
    if (id < ids) return {.normalizer = normalizer, .ids = ids, .id = id};
    if (id - ids < state_size) return normalized(states + (id - ids), state_size, agents, index - ids);
    return {normalizer};
  }

  const float* observations;  // [row][observation_size]
  const float* states;        // [row / agents][state_size]
  Normalizer normalizer;
  int observation_size, ids, state_size, agents;
  int stride;  // of the net's inputs
};

}  // namespace shoal::kernels
