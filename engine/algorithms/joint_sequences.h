// Sequences of steps of all of a policy's agents in one environment, from a ring buffer or a rollout.
//
// A sequence has a slot for each step, and may have further slots for the observations that follow them: the final one
// of a truncated episode, and the one after the last step. A step's successor is then always in the next slot, and one
// pass through a recurrent network reaches all of them. A row is one agent of one sequence.
#pragma once

#include "engine/algorithms/replay_buffer.h"
#include "kernels/nn/layered_rows.h"

namespace shoal::engine {

struct SequenceStart {
  std::int64_t time = 0;  // counted from the start of training in a buffer, and from 0 in a rollout
  int env = -1;           // for an empty sequence
};

/// The actor's hidden state at every `period`th step, as [step / period][row][size] in a ring.
struct FirstStates {
  float* values;
  int period, count, rows, size;

  SHOAL_FN int index(std::int64_t time, int row) const { return static_cast<int>(time / period % count) * rows + row; }
};

/// Keeps the hidden state that the agents are about to act from.
struct KeepFirstStates {
  FirstStates states;
  kernels::ActBatch batch;
  const std::int64_t* steps_before;  // null in a rollout

  template <class F>
  SHOAL_FN void operator()(int row, int column, F /*lanes*/) const {
    const std::size_t to = states.index(batch.step + (steps_before != nullptr ? *steps_before : 0), row);
    const F state = kernels::load<F>(batch.hidden_state + std::size_t{1} * row * states.size + column);
    kernels::store(states.values + to * states.size + column, batch.ended[row] != 0 ? F{} : state);
  }
};

/// The lists of a chunk of sequences.
struct JointSequences {
  /// Truncations lie at least a time limit apart, and one at the last step needs no slot of its own.
  static int slots_for(int steps, int time_limit, bool has_successors) {
    return has_successors ? steps + 1 + kernels::divide_up(steps - 1, time_limit) : steps;
  }

  kernels::Experience ring;
  int count, steps, slots;
  int* observations;        // [slot][row]: frame * ring.rows + the row there, or -1
  std::uint8_t* continues;  // [slot][row]: whether the next slot starts from this one's hidden state
  int* entries;             // [slot][sequence]: step * envs + env, or -1 where the slot holds no step
  int* first_states;        // [row]: an index of FirstStates, or -1

  SHOAL_FN int rows() const { return count * ring.agents; }
  SHOAL_FN bool is_active(int slot, int row) const {
    const int observation = observations[slot * rows() + row];
    return observation >= 0 && ring.active[observation] != 0;
  }
  /// The ring's index of the row's action, reward and outcome, or -1 where the agent takes no step in that slot.
  SHOAL_FN int sample(int slot, int row) const {
    const int entry = entries[slot * count + row / ring.agents];
    return entry >= 0 && is_active(slot, row) ? entry * ring.agents + row % ring.agents : -1;
  }
};

/// `source(index)` gives a SequenceStart.
template <class Source>
struct ListJointSequences {
  JointSequences lists;
  FirstStates states;
  Source source;
  int first;

  SHOAL_FN void operator()(int row) const {
    const kernels::Experience& ring = lists.ring;
    const int sequence = row / ring.agents, agent = row % ring.agents;
    const SequenceStart start = source(first + sequence);
    const int own = start.env * ring.agents + agent;
    lists.first_states[row] = start.env >= 0 && states.size > 0 ? states.index(start.time, own) : -1;
    int slot = 0;
    const auto add = [&](int frame, int step, bool continues) {
      lists.observations[slot * lists.rows() + row] = frame >= 0 ? frame * ring.rows + own : -1;
      lists.continues[slot * lists.rows() + row] = continues ? 1 : 0;
      if (agent == 0) lists.entries[slot * lists.count + sequence] = step >= 0 ? step * ring.envs() + start.env : -1;
      ++slot;
    };
    const bool has_successors = lists.slots > lists.steps;
    for (int done = 0; done < lists.steps && start.env >= 0; ++done) {
      const std::int64_t time = start.time + done;
      const int step = ring.frames.ring_step(time);
      const std::uint8_t* outcomes = ring.outcomes + step * ring.rows + start.env * ring.agents;
      // An agent that has left needs the same slots as the rest of its team.
      bool is_truncated = outcomes[agent] == detail::kTruncated;
      for (int other = 0; other < ring.agents && outcomes[agent] == detail::kTerminated; ++other)
        is_truncated |= outcomes[other] == detail::kTruncated;
      add(ring.frames.ring_frame(time), step,
          has_successors ? outcomes[agent] != detail::kTerminated : outcomes[agent] == 0);
      if (has_successors && (is_truncated || done + 1 == lists.steps))
        add(is_truncated ? ring.frames.ring_final_frame(time) : ring.frames.ring_frame(time + 1), -1, false);
    }
    while (slot < lists.slots) add(-1, -1, false);
  }
};

/// Maps [slot][sequence] to the first agent's observation, which leads to the environment's state.
struct StatesOfSequences {
  const int* observations;
  int agents;

  SHOAL_FN int operator()(int index) const { return observations[index * agents]; }
};

}  // namespace shoal::engine
