// Exact nearest neighbours, for one searching agent or for lanes of them. A grid changes the cost, never the result.
//
// An agent's place is its index in the grid's order, or without a grid its id.
#pragma once

#include <shoal/detail/grid.h>
#include <shoal/detail/shortlist.h>

namespace shoal::detail {

template <class State, class F>
class NeighbourSearch {
 public:
  using Int = IntOf<F>;

  SHOAL_FN NeighbourSearch(const State& state, const Neighbours& list, Vector2<F> here, Int own_place)
      : state_(state), list_(list), here_(here), own_place_(own_place) {}

  /// Calls `emit(rank, id)` for each rank of the list.
  SHOAL_FN void run(const auto& emit) const {
    if (list_.count == 1) return run_in_passes<1>(emit);
    if (list_.count <= 6 ? try_keys<6>(emit) : list_.count <= 10 && try_keys<10>(emit)) return;
    run_in_passes<10>(emit);
  }

 private:
  /// Lanes of environments would each need a grid.
  static constexpr bool kMayHaveGrid = std::is_same_v<typename State::Int, int>;

  /// All visible agents. `each` calls `visit(place, id, squared distance)`, with NaN for one that does not count.
  struct Everyone {
    static constexpr bool kInIdOrder = true;

    SHOAL_FN int first_place() const { return 0; }
    SHOAL_FN int end_place() const { return search.list_.visible.count; }
    SHOAL_FN void each(const auto& visit) const {
#ifdef __CUDA_ARCH__
#pragma unroll 4
#endif
      for (int id = 0; id < end_place(); ++id) {
        const auto visible = search.state_.get(search.list_.visible, id);
        if (!any(visible != 0)) continue;
        const F distance = search.distance_to(search.list_.position, id);
        visit(id, id, visible != 0 ? distance : not_counted());
      }
    }

    const NeighbourSearch& search;
  };

  /// The visible agents in some cells.
  struct InBox {
    static constexpr bool kInIdOrder = false;

    SHOAL_FN int start_of(int x, int y) const { return search.state_.get(grid.starts, y * columns + x); }
    SHOAL_FN int first_place() const { return start_of(box.left, box.bottom); }
    SHOAL_FN int end_place() const { return start_of(box.right + 1, box.top); }
    SHOAL_FN void each(const auto& visit) const {
      SHOAL_KEEP_LOOP
      for (int y = box.bottom; y <= box.top; ++y) {
        SHOAL_KEEP_LOOP
        for (int place = start_of(box.left, y), end = start_of(box.right + 1, y); place < end; ++place)
          visit(place, search.state_.get(grid.ids, place), search.distance_to(grid.positions, place));
      }
    }

    const NeighbourSearch& search;
    GridState grid;
    int columns;
    CellBox box;
  };

  SHOAL_FN static F not_counted() { return splat<F>(__builtin_nanf("")); }
  SHOAL_FN bool has_grid() const { return kMayHaveGrid && list_.grid >= 0; }
  SHOAL_FN float squared_radius() const { return list_.radius * list_.radius; }

  SHOAL_FN F distance_to(Field<Vec2> positions, int place) const {
    const auto there = state_.get(positions, place);
    const Vector2<F> offset = Vector2{splat<F>(there.x), splat<F>(there.y)} - here_;
    return splat<Int>(place) != own_place_ ? dot(offset, offset) : not_counted();
  }

  /// Calls `search(candidates)` on ever wider boxes, until all others lie beyond the squared distance that it returns.
  SHOAL_FN void widen(const auto& search) const {
    if (!has_grid()) return void(search(Everyone{*this}));
    if constexpr (kMayHaveGrid) {
      const GridState grid(list_);
      const GridFrame frame = grid.frame(state_);
      const Vector2<F> at = frame.in_cells(here_);
      const float radius_in_cells = 1.01f * list_.radius * frame.cells_per_unit + 2 * GridFrame::kSlack;
      for (float reach = shoal::min(1.f, radius_in_cells);; reach = shoal::max(2 * reach, 1.f)) {
        const CellBox box = CellBox::around(frame, at, reach);
        const F needed = shoal::min(splat<F>(squared_radius()), search(InBox{*this, grid, frame.columns, box}));
        if (box.cells() == frame.cells()) return;
        const F clearance = box.clearance(frame, at) / frame.cells_per_unit;
        if (!any(!(needed < clearance * clearance))) return;
      }
    }
  }

  /// Returns false, and emits nothing, if the keys leave the order in doubt.
  template <int kCapacity>
  SHOAL_FN bool try_keys(const auto& emit) const {
    KeyedShortlist<F, kCapacity> nearest;
    int first = 0;
    widen([&](const auto& candidates) {
      first = candidates.first_place();
      nearest = {list_.count, squared_radius(), candidates.end_place() - first};
      candidates.each([&](int place, int, F distance) { nearest.offer(distance, place - first); });
      return nearest.farthest();
    });
    if (nearest.is_in_doubt(!has_grid())) return false;
    nearest.each([&](int rank, Int number) {
      if constexpr (kMayHaveGrid) {
        const auto id_of = [&](int place) { return state_.get(GridState(list_).ids, place); };
        if (has_grid()) number = number < 0 ? number : map_lanes(number < 0 ? own_place_ : number + first, id_of);
      }
      emit(rank, number);
    });
    return true;
  }

  /// Finds `kCapacity` neighbours in each pass, continuing from the previous pass's farthest.
  template <int kCapacity, class Emit>  // with `auto` for Emit, nvcc 12.6 writes host code that does not compile
  SHOAL_FN void run_in_passes(const Emit& emit) const {
    F last_distance = splat<F>(-1.f);
    Int last_id{};
    for (int found = 0; found < (kCapacity == 1 ? 1 : list_.count); found += kCapacity) {
      const int wanted = kCapacity == 1 ? 1 : shoal::min(list_.count - found, kCapacity);
      Shortlist<F, kCapacity> nearest{};
      widen([&]<class Candidates>(const Candidates& candidates) {
        nearest = {wanted, squared_radius()};
        candidates.each([&](int, int id, F distance) {
          const auto is_new = (distance > last_distance) | ((distance == last_distance) & (id > last_id));
          if (kCapacity > 1) distance = is_new ? distance : not_counted();
          nearest.template offer<Candidates::kInIdOrder>(distance, splat<Int>(id));
        });
        return nearest.distance[kCapacity - 1];
      });
      SHOAL_UNROLL
      for (int i = 0; i < kCapacity; ++i) {
        if (i >= kCapacity - wanted) emit(found + i - (kCapacity - wanted), nearest.id[i]);
      }
      last_distance = nearest.distance[kCapacity - 1];
      last_id = nearest.id[kCapacity - 1];
    }
  }

  const State& state_;
  const Neighbours& list_;
  Vector2<F> here_;
  Int own_place_;
};

/// The search as an ordinary phase. Its calls go by place, so that the threads of a warp read the same cells.
SHOAL_FN void find_neighbours_by_agent(auto& executor, const Neighbours& list) {
  executor.for_each(list.visible.count, [&]<class StateView>(const StateView& view, int place) {
    int id = place;
    if constexpr (std::is_same_v<typename StateView::Int, int>) {
      if (list.grid >= 0) id = StateAccess(view, place).get(GridState(list).ids);
    }
    const StateAccess agent(view, id);
    NeighbourSearch(agent, list, agent.get(list.position), agent.integer(place)).run([&](int rank, auto neighbour) {
      agent.set(list.ids(rank), neighbour);
    });
  });
}

}  // namespace shoal::detail
