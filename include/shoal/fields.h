// Handles to an environment's data. `Setup` hands them out and phases pass them to `get` and `set`; their members
// belong to the engine.
#pragma once

#include <shoal/math.h>

namespace shoal {

template <class T>
concept StateType = std::is_same_v<T, float> || std::is_same_v<T, int> || std::is_same_v<T, Vec2>;

/// One value for each agent, or for each of some other entity.
template <StateType T>
struct Field {
  int offset = 0;  // in 32-bit words, within one environment's state
  int count = 0;
};

/// One value for the whole environment.
template <StateType T>
struct Variable {
  Field<T> field;
};

/// Read-only values that all environments share.
template <class T>
struct Table {
  int offset = 0;  // in 32-bit words, within the constants
  int size = 0;
};

/// Read-only values in rows and columns. Phases may read `rows` and `columns`.
struct Matrix {
  Table<float> values;
  int rows = 0;
  int columns = 0;
};

/// Real numbers that many agents may add to in one phase. Each is kept exactly, in fixed point over the whole range of
/// a float, so the order of the additions cannot change a bit. Only reading rounds.
struct Sum {
  static constexpr int kDigitBits = 31;
  static constexpr int kPlaces = 10;          // signed digits, the least significant first
  static constexpr int kWholePlace = 5;       // the place whose digit has the unit 1
  static constexpr int kWords = kPlaces + 1;  // the last word counts the amounts that were infinite or NaN

  SHOAL_FN Field<int> digit(int place) const { return {offset + place * count, count}; }

  int offset = 0;
  int count = 0;
};

/// A total over an episode, whose mean over episodes is reported beside the returns.
struct Metric {
  Sum sum;
};

/// Several such totals under one name.
struct MetricVector {
  Sum sums;
};

struct Script {
  SHOAL_FN bool operator==(Script other) const { return index == other.index; }

  int index = -1;
};

/// Set `values` in one phase, call `World::rank`, and read the others in a later phase. Of equal values, the one with
/// the lower index comes first.
struct Ranking {
  Field<float> values;
  Field<int> ranks;  // of each value, from 0 for the least
  Field<int> order;  // by rank, the index of its value
  Field<int> spare, counters;
};

/// Each agent's nearest visible neighbours.
struct Neighbours {
  Field<Vec2> position;
  Field<int> visible;
  int first_id = 0;  // offset of [count][agents] ids
  int count = 0;
  float radius = kInfinity;
  int grid = -1;  // offset of a spatial grid; -1 where the agents are too few to need one

  SHOAL_FN Field<int> ids(int rank) const { return {first_id + rank * visible.count, visible.count}; }
};

}  // namespace shoal
