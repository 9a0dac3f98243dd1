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

/// Real numbers that many may add to in one phase. They are kept in fixed point, within 2^31 and to 2^-31, so the order
/// of the additions cannot change a bit.
struct Sum {
  Field<int> whole, fraction;
};

/// A total over an episode, whose mean over episodes is reported beside the returns.
struct Metric {
  Sum sum;
};

/// Each agent's nearest visible others.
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
