// Exact nearest neighbours, for one searching agent or for lanes of them. A grid changes the cost, never the result.
#pragma once

#include <shoal/detail/grid.h>

namespace shoal::detail {

/// The nearest agents so far, sorted by squared distance and then by id, and few enough to stay in registers.
template <class F, int kCapacity>
struct Shortlist {
  /// Uses the last `wanted` slots, so that the farthest agent is always at a fixed index.
  SHOAL_FN Shortlist(int wanted, float squared_radius) {
    SHOAL_UNROLL
    for (int i = 0; i < kCapacity; ++i) {
      distance[i] = splat<F>(i < kCapacity - wanted ? -1.f : squared_radius);
      id[i] = splat<IntOf<F>>(-1);
    }
  }

  /// Inserts a candidate. If ids are offered in ascending order, comparing distances alone breaks ties by id.
  template <bool kAscending>
  SHOAL_FN void offer(F new_distance, IntOf<F> new_id) {
    const auto precedes = [&](int i) {
      if constexpr (kAscending) {
        return new_distance < distance[i];
      } else {
        return (new_distance < distance[i]) | ((new_distance == distance[i]) & (new_id < id[i]));
      }
    };
    if (!any(precedes(kCapacity - 1))) return;
    SHOAL_UNROLL
    for (int i = kCapacity - 1; i >= 0; --i) {
      const auto displaced = precedes(i);
      if (i + 1 < kCapacity) {
        distance[i + 1] = displaced ? distance[i] : distance[i + 1];
        id[i + 1] = displaced ? id[i] : id[i + 1];
      }
      distance[i] = displaced ? new_distance : distance[i];
      id[i] = displaced ? new_id : id[i];
    }
  }

  F distance[kCapacity];
  IntOf<F> id[kCapacity];
};

/// Finds `kCapacity` neighbours in each pass, continuing from the previous pass's farthest.
template <int kCapacity, class State, class F, class Emit>
SHOAL_FN void search_in_passes(const State& state, const Neighbours& list, Vector2<F> here, IntOf<F> self,
                               const Emit& emit) {
  using Int = IntOf<F>;
  F last_distance = splat<F>(-1.f);
  Int last_id{};
  for (int found = 0; found < list.count; found += kCapacity) {
    const int wanted = shoal::min(list.count - found, kCapacity);
    Shortlist<F, kCapacity> nearest(wanted, list.radius * list.radius);
    const auto distance_to = [&](int other) {  // infinite for `self`, and for agents that an earlier pass found
      const auto there = state.get(list.position, other);
      const Vector2<F> offset{there.x - here.x, there.y - here.y};
      const F distance = dot(offset, offset);
      const auto is_new = (distance > last_distance) | ((distance == last_distance) & (other > last_id));
      return (is_new & (other != self)) ? distance : splat<F>(kInfinity);
    };

    bool searched = false;
    if constexpr (std::is_same_v<typename State::Int, int>) {  // lanes of environments would each need a grid
      searched = list.grid >= 0;
      if (searched) {
        visit_nearby(
            state, list, here, [&](int other) { nearest.template offer<false>(distance_to(other), splat<Int>(other)); },
            [&] { return nearest.distance[kCapacity - 1]; });
      }
    }
    for (int other = 0; other < list.visible.count && !searched; ++other) {
      const auto visible = state.get(list.visible, other);
      if (!any(visible != 0)) continue;
      nearest.template offer<true>(splat<Int>(visible) != 0 ? distance_to(other) : splat<F>(kInfinity),
                                   splat<Int>(other));
    }

    SHOAL_UNROLL
    for (int i = 0; i < kCapacity; ++i) {
      if (i >= kCapacity - wanted) emit(found + i - (kCapacity - wanted), nearest.id[i]);
    }
    last_distance = nearest.distance[kCapacity - 1];
    last_id = nearest.id[kCapacity - 1];
  }
}

/// Calls `emit(rank, id)` for each rank of the list.
template <class State, class F, class Emit>
SHOAL_FN void search_nearest(const State& state, const Neighbours& list, Vector2<F> here, IntOf<F> self,
                             const Emit& emit) {
  if (list.count == 1) {
    search_in_passes<1>(state, list, here, self, emit);
  } else if (list.count <= 6) {
    search_in_passes<6>(state, list, here, self, emit);
  } else {
    search_in_passes<10>(state, list, here, self, emit);
  }
}

/// The search as an ordinary phase, with a call for each agent.
template <class Executor>
SHOAL_FN void find_neighbours_by_agent(Executor& executor, const Neighbours& list) {
  executor.for_each(list.visible.count, [&](const typename Executor::StateView& view, int id) {
    const StateAccess agent(view, id);
    search_nearest(agent, list, agent.get(list.position), agent.integer(id),
                   [&](int rank, auto neighbour) { agent.set(list.ids(rank), neighbour); });
  });
}

}  // namespace shoal::detail
