#pragma once

#include "kernels/nn/architecture.h"
#include "kernels/nn/normalizer.h"
#include "kernels/sim/experience.h"

namespace shoal::kernels {

/// One column of a net's inputs, which a GPU's thread reads for many rows.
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
/// normalised state of the row's environment. A mixer, or a critic with `critic_ids`, gets no observation.
struct Inputs {
  Inputs(const NetworkShape& shape, int net, Normalizer normalizer, const float* observations,
         const float* states = nullptr, int agents = 1)
      : observations(observations),
        states(states),
        normalizer(normalizer),
        observation_size(net != kActor && (shape.critic_ids > 0 || shape.action_values) ? 0 : shape.observation_size),
        ids(observation_size > 0 ? shape.agent_ids : shape.critic_ids),
        state_size(net == kActor ? 0 : shape.state_size),
        agents(agents),
        first_state(shape.observation_size),
        stride(padded(shape.nets[net].inputs)) {}

  Inputs(const NetworkShape& shape, int net, Normalizer normalizer, const Experience& experience)
      : Inputs(shape, net, normalizer, experience.observations, experience.states, experience.agents) {}

  SHOAL_FN const float* observation(int row) const {
    return observations + static_cast<std::size_t>(row) * observation_size;
  }
  SHOAL_FN const float* state(int row) const { return states + static_cast<std::size_t>(row / agents) * state_size; }

  /// Padding columns read as 0.
  SHOAL_FN InputColumn column(int index) const {
    const auto normalized = [&](const float* first, int size, int rows_per_value, int at) {
      return InputColumn{normalizer, first, size, rows_per_value, normalizer.mean[at], normalizer.scale[at]};
    };
    if (index < observation_size) return normalized(observations + index, observation_size, 1, index);
    const int id = index - observation_size;
    if (id < ids) return {.normalizer = normalizer, .ids = ids, .id = id};
    if (id - ids < state_size) return normalized(states + (id - ids), state_size, agents, first_state + (id - ids));
    return {normalizer};
  }

#ifndef __CUDACC__
  /// Writes every column of a row, using the CPU's vectors.
  void write_row(int row, float* to) const {
    for (int i = observation_size / kLanes * kLanes; i < stride; i += kLanes) store(to + i, detail::FloatLanes{});
    normalize(0, observation(row), observation_size, to);
    if (ids > 0) to[observation_size + row % ids] = 1;
    if (state_size > 0) normalize(first_state, state(row), state_size, to + observation_size + ids);
  }

  /// `first` is the normaliser's index of the first value.
  void normalize(int first, const float* from, int size, float* to) const {
    using detail::load_lanes;
    for (int i = 0; i < size && size < kLanes; ++i) to[i] = normalizer.apply(from[i], first + i);
    for (int done = 0; done < size && size >= kLanes; done += kLanes) {
      const int i = std::min(done, size - kLanes);  // the last vector overlaps the one before
      store(to + i, normalizer.apply(load_lanes(from + i), load_lanes(normalizer.mean + first + i),
                                     load_lanes(normalizer.scale + first + i)));
    }
  }
#endif

  const float* observations;  // [row][observation_size]
  const float* states;        // [row / agents][state_size]
  Normalizer normalizer;
  int observation_size, ids, state_size, agents;
  int first_state;  // the normaliser's index of the state's first value
  int stride;       // of the net's inputs
};

}  // namespace shoal::kernels
