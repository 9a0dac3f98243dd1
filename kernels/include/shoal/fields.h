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
};

/// Each agent's nearest visible others.
struct Neighbours {
  Field<Vec2> position;
  Field<int> visible;
  int first_id = 0;  // offset of [count][agents] ids
  int count = 0;

  SHOAL_FN Field<int> ids(int rank) const { return {first_id + rank * visible.count, visible.count}; }
};

}  // namespace shoal
