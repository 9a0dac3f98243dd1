#pragma once

#include "kernels/nn/architecture.h"
#include "kernels/nn/normalizer.h"
#include "kernels/sim/experience.h"

namespace shoal::kernels {

/// One column of a net's inputs, which a GPU's thread reads for many rows.
struct InputColumn {
  SHOAL_FN float operator()(int row) const {
    if (size == 0) return ids > 0 && row % ids == id ? 1.f : 0.f;
    const std::size_t source = rows_per_value > 1 ? row / rows_per_value : row;
    const float value = rows.are_floats() ? rows.floats()[source * size + index] : rows.from(source, size)[index];
    return normalizer.apply(value, mean, scale);
  }

  Normalizer normalizer;
  EncodedRows rows = {};
  int size = 0;  // of those rows; 0 for an id, and for padding
  int index = 0, rows_per_value = 1;
  float mean = 0, scale = 0;
  int ids = 0, id = 0;
};

/// What a net is fed for a row: the normalised observation, the agent's one-hot id, then for a central critic the
/// normalised state of the row's environment. A mixer, or a critic with `critic_ids`, gets no observation.
struct Inputs {
  Inputs(const NetworkShape& shape, int net, Normalizer normalizer, EncodedRows observations, EncodedRows states = {},
         int agents = 1)
      : observations(observations),
        states(states),
        normalizer(normalizer),
        observation_size(shape.observes(net) ? shape.observation_size : 0),
        ids(observation_size > 0 ? shape.agent_ids : shape.critic_ids),
        state_size(net == kActor ? 0 : shape.state_size),
        agents(agents),
        first_state(shape.observation_size),
        stride(padded(shape.nets[net].inputs)) {}

  Inputs(const NetworkShape& shape, int net, Normalizer normalizer, const Experience& experience)
      : Inputs(shape, net, normalizer, experience.observations, experience.states, experience.agents) {}

  SHOAL_FN EncodedRows observation(int row) const { return observations.from(row, observation_size); }
  SHOAL_FN EncodedRows state(int row) const { return states.from(row / agents, state_size); }

  /// Padding columns read as 0.
  SHOAL_FN InputColumn column(int index) const {
    const auto normalized = [&](EncodedRows rows, int size, int column, int rows_per_value, int at) {
      return InputColumn{normalizer, rows, size, column, rows_per_value, normalizer.mean[at], normalizer.scale[at]};
    };
    if (index < observation_size) return normalized(observations, observation_size, index, 1, index);
    const int id = index - observation_size;
    if (id < ids) return {.normalizer = normalizer, .ids = ids, .id = id};
    if (id - ids < state_size) return normalized(states, state_size, id - ids, agents, first_state + (id - ids));
    return {normalizer};
  }

#ifndef __CUDACC__
  /// Minibatches read rows in an order that the processor cannot foresee.
  void prefetch(int row) const {
    const auto fetch = [](EncodedRows values, int size) {
      constexpr int kLineBytes = 64;
      const int bytes = EncodedRows::row_bytes(values.type, size);
      for (int i = 0; i < bytes; i += kLineBytes) __builtin_prefetch(values.bytes() + i);
      __builtin_prefetch(values.bytes() + bytes - 1);
      asm volatile("");  // GCC would drop the call of a function that does nothing but prefetch
    };
    if (observation_size > 0) fetch(observation(row), observation_size);
    if (state_size > 0) fetch(state(row), state_size);
  }

  /// Writes every column of a row, using the CPU's vectors.
  void write_row(int row, float* to) const {
    for (int i = observation_size / kLanes * kLanes; i < stride; i += kLanes) store(to + i, detail::FloatLanes{});
    normalize(0, observation(row), observation_size, to);
    if (ids > 0) to[observation_size + row % ids] = 1;
    if (state_size > 0) normalize(first_state, state(row), state_size, to + observation_size + ids);
  }

  /// `first` is the normaliser's index of the first value.
  void normalize(int first, EncodedRows from, int size, float* to) const {
    using detail::load_lanes;
    for (int i = 0; i < size && size < kLanes; ++i) to[i] = normalizer.apply(from[i], first + i);
    for (int done = 0; done < size && size >= kLanes; done += kLanes) {
      const int i = std::min(done, size - kLanes);  // the last vector overlaps the one before
      store(to + i, normalizer.apply(from.lanes(i), load_lanes(normalizer.mean + first + i),
                                     load_lanes(normalizer.scale + first + i)));
    }
  }
#endif

  EncodedRows observations;  // [row][observation_size]
  EncodedRows states;        // [row / agents][state_size]
  Normalizer normalizer;
  int observation_size, ids, state_size, agents;
  int first_state;  // the normaliser's index of the state's first value
  int stride;       // of the net's inputs
};

}  // namespace shoal::kernels
