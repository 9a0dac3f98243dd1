// How the kernels of an actor and its critic take a loss. A loss is a struct that is copied to the device, with:
//
//   Record       16 bytes that it keeps for each sample
//   resolved()   reads its scheduled values, and gives an object with the two functions below
//
//   actor(outputs, sample, sums)   replaces the actor's masked outputs by the loss's gradient
//   critic(value, sample, sums)    returns the loss's derivative with respect to the value
//
// They are templates over a float or a CPU's lanes of samples. A sample has `get(&Record::field)`, `action(index)`,
// `experience`, and `live`, which is 0 for a lane that holds no sample. Gradients are summed over samples and the
// optimizer divides by their count, so shards and ranks can simply add their sums.
#pragma once

#include "kernels/device/matrix.h"
#include "kernels/sim/experience.h"

namespace shoal::kernels {

/// For each sample, a loss's record and then whatever its network keeps beside it. Minibatches read samples in a random
/// order, so keeping these together saves memory accesses.
struct Records {
  struct alignas(16) Unit {
    int words[4];
  };

  template <class Record = Unit>
  SHOAL_FN Record& at(std::size_t sample) const {
    static_assert(sizeof(Record) == sizeof(Unit));
    return reinterpret_cast<Record*>(first)[sample * size];
  }

  Unit* first;
  int size = 1;  // in units
};

/// A rollout, with what its networks add to it.
struct Rollout : Experience {
  float* values = nullptr;      // [frame][row]
  Records records = {};         // [step][row]
  float* hidden_state[2] = {};  // by net, [row][size]: what is carried from rollout to rollout
  // By net, [sequence][size]: the hidden state at each sequence's start. `estimate_values` sets the critic's.
  float* first_hidden_state[2] = {};
};

/// Part `index` of `order` cut into `count` parts. `order` lists samples, or sequences for a recurrent network.
struct Minibatch {
  const int* order;  // [*live_count]
  const int* live_count;
  int index, count;

  SHOAL_FN IndexRange range() const { return even_part(*live_count, index, count); }
};

/// Maps a chunk's rows to entries of the minibatch, whose start and end are known only on the device.
struct RowsOfMinibatch {
  Minibatch minibatch;
  int first;

  SHOAL_FN int operator()(int row) const { return resolved()(row); }
  SHOAL_FN RowsListed resolved() const {
    const IndexRange range = minibatch.range();
    return {minibatch.order + range.begin + shoal::min(first, range.size()), range.size() - first};
  }
};

template <class Record>
struct OneSample {
  const Experience& experience;
  int index;
  Record record;
  float live = 1;

  template <class T>
  SHOAL_FN T get(T Record::*field) const {
    return record.*field;
  }
  SHOAL_FN int action(int value) const { return experience.action(index, value); }
};

}  // namespace shoal::kernels
