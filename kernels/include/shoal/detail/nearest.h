// Exact nearest neighbours by brute force, for one searching agent or for lanes of them.
#pragma once

#include <shoal/entity.h>

namespace shoal::detail {

/// The `kCapacity` nearest so far, sorted, and small enough to stay in registers.
template <class F, int kCapacity>
struct Shortlist {
  F distance[kCapacity];
  IntOf<F> id[kCapacity];

  SHOAL_FN Shortlist() {
    SHOAL_UNROLL
    for (int i = 0; i < kCapacity; ++i) {
      distance[i] = splat<F>(kInfinity);
      id[i] = splat<IntOf<F>>(-1);
    }
  }

  /// Goes behind its equals, so offering ids in ascending order settles ties in favour of the lower.
  SHOAL_FN void offer(F new_distance, IntOf<F> new_id) {
    if (!any(new_distance < distance[kCapacity - 1])) return;
    SHOAL_UNROLL
    for (int i = kCapacity - 1; i >= 0; --i) {
      const auto displaced = new_distance < distance[i];
      if (i + 1 < kCapacity) {
        distance[i + 1] = displaced ? distance[i] : distance[i + 1];
        id[i + 1] = displaced ? id[i] : id[i + 1];
      }
      distance[i] = displaced ? new_distance : distance[i];
      id[i] = displaced ? new_id : id[i];
    }
  }
};

/// Finds `kCapacity` neighbours in each pass over the agents, continuing from the last of the pass before.
template <int kCapacity, class State, class F, class Emit>
SHOAL_FN void search_in_passes(const State& state, const Neighbours& list, Vector2<F> here, IntOf<F> self,
                               const Emit& emit) {
  F last_distance = splat<F>(-1.f);
  IntOf<F> last_id{};
  for (int found = 0; found < list.count; found += kCapacity) {
    Shortlist<F, kCapacity> nearest;
    for (int other = 0; other < list.visible.count; ++other) {
      const auto visible = state.get(list.visible, other);
      if (!any(visible != 0)) continue;
      const auto there = state.get(list.position, other);
      const Vector2<F> offset{there.x - here.x, there.y - here.y};
      const F distance = dot(offset, offset);
      const auto id = splat<IntOf<F>>(other);
      const auto is_new = distance > last_distance || (distance == last_distance && id > last_id);
      nearest.offer(splat<IntOf<F>>(visible) != 0 && id != self && is_new ? distance : splat<F>(kInfinity), id);
    }
    SHOAL_UNROLL
    for (int i = 0; i < kCapacity; ++i) {
      if (found + i < list.count) emit(found + i, nearest.id[i]);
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
  } else {
    search_in_passes<8>(state, list, here, self, emit);
  }
}

/// The search as an ordinary phase, with a call for each agent.
template <class Executor>
SHOAL_FN void find_neighbours_by_agent(Executor& executor, const Neighbours& list) {
  executor.for_each(list.visible.count, [&](const typename Executor::Site& site, int id) {
    const StateAccess agent(site, id);
    search_nearest(agent, list, agent.get(list.position), agent.integer(id),
                   [&](int rank, auto neighbour) { agent.set(list.ids(rank), neighbour); });
  });
}

}  // namespace shoal::detail
