// A uniform grid over the visible agents, fitted to them afresh for each search. A cell is a linked list, so building
// needs no sort or scan. The order within a list varies on a GPU, and no result depends on it.
#pragma once

#include <shoal/entity.h>

namespace shoal::detail {

inline constexpr int kFewestForGrid = 128;  // agents; with fewer, looking at them all is quicker
inline constexpr int kLongestSide = 2000;   // cells; keeps rounding within `GridFrame::kSlack`

struct GridFrame {
  static constexpr float kSlack = 0.002f;  // cells

  SHOAL_FN int cells() const { return columns * rows; }

  template <class F>
  SHOAL_FN Vector2<F> in_cells(Vector2<F> position) const {
    return {(position.x - origin.x) * cells_per_unit, (position.y - origin.y) * cells_per_unit};
  }

  /// The border cells take whatever lies outside, and NaN.
  template <class F>
  SHOAL_FN Vector2<IntOf<F>> cell_of(Vector2<F> at) const {
    const auto index = [](F value, int count) {
      return to_int(value > 0.f ? shoal::min(value, to_float(count - 1)) : F{});
    };
    return {index(at.x, columns), index(at.y, rows)};
  }

  Vec2 origin{};
  float cells_per_unit = 0;
  int columns = 1, rows = 1;
};

/// Where a grid's parts lie in the state.
struct GridState {
  static constexpr int kSlices = 16;  // the agents' bounding box is reduced in this many parallel slices

  SHOAL_FN static int most_cells(int agents) { return 3 * agents + 4; }
  SHOAL_FN static int words(int agents) { return 5 * kSlices + 5 + agents + most_cells(agents); }

  SHOAL_FN explicit GridState(const Neighbours& list)
      : low{list.grid, kSlices},
        high{list.grid + 2 * kSlices, kSlices},
        visible{list.grid + 4 * kSlices, kSlices},
        reals{list.grid + 5 * kSlices, 3},
        sides{reals.offset + 3, 2},
        next{sides.offset + 2, list.visible.count},
        heads{next.offset + next.count, most_cells(next.count)} {}

  SHOAL_FN GridFrame frame(const auto& state) const {
    return {{state.get(reals, 0), state.get(reals, 1)}, state.get(reals, 2), state.get(sides, 0), state.get(sides, 1)};
  }

  Field<Vec2> low, high;
  Field<int> visible;
  Field<float> reals;
  Field<int> sides, next, heads;
};

struct Extent {
  SHOAL_FN void include(Vec2 from, Vec2 to, int agents) {
    low = {shoal::min(low.x, from.x), shoal::min(low.y, from.y)};
    high = {shoal::max(high.x, to.x), shoal::max(high.y, to.y)};
    count += agents;
  }

  /// Sizes the cells to hold about `per_cell` >= 2 agents each. The bounds on the cell size keep within `most_cells`.
  SHOAL_FN GridFrame frame(int per_cell) const {
    const Vec2 size = high - low;
    const float longest = shoal::max(size.x, size.y);
    if (count <= per_cell || !(longest > 1e-15f && longest < 1e15f)) return {};
    const float wanted = to_float(count) / to_float(per_cell);
    const float cell =
        shoal::max(shoal::sqrt(size.x * size.y / wanted), longest / shoal::min(wanted, to_float(kLongestSide)));
    return {low, 1 / cell, to_int(size.x / cell) + 1, to_int(size.y / cell) + 1};
  }

  Vec2 low{kInfinity, kInfinity}, high{-kInfinity, -kInfinity};
  int count = 0;
};

template <class Executor>
SHOAL_FN void build_grid(const Executor& executor, const Neighbours& list) {
  using StateView = typename Executor::StateView;
  const GridState grid(list);
  const int agents = list.visible.count;
  executor.for_each(GridState::kSlices, [&](const StateView& view, int slice) {
    const StateAccess state(view, slice);
    Extent extent;
    for (int agent = slice; agent < agents; agent += GridState::kSlices) {
      const Vec2 position = state.get(list.position, agent);
      if (state.get(list.visible, agent) != 0) extent.include(position, position, 1);
    }
    state.set(grid.low, extent.low);
    state.set(grid.high, extent.high);
    state.set(grid.visible, extent.count);
  });
  executor.for_each(1, [&](const StateView& view, int) {
    const StateAccess state(view, 0);
    Extent extent;
    SHOAL_KEEP_LOOP
    for (int slice = 0; slice < GridState::kSlices; ++slice) {
      extent.include(state.get(grid.low, slice), state.get(grid.high, slice), state.get(grid.visible, slice));
    }
    // With as many agents per cell as neighbours are wanted, the adjacent cells nearly always hold them all.
    const GridFrame frame = extent.frame(shoal::max(list.count, 2));
    state.set(grid.reals, 0, frame.origin.x);
    state.set(grid.reals, 1, frame.origin.y);
    state.set(grid.reals, 2, frame.cells_per_unit);
    state.set(grid.sides, 0, frame.columns);
    state.set(grid.sides, 1, frame.rows);
  });
  executor.for_each(agents, [&](const StateView& view, int first) {
    const StateAccess state(view, 0);
    for (int cell = first; cell < grid.frame(state).cells(); cell += agents) state.set(grid.heads, cell, -1);
  });
  executor.for_each(agents, [&](const StateView& view, int id) {
    const StateAccess agent(view, id);
    if (agent.get(list.visible) == 0) return;
    const GridFrame frame = grid.frame(agent);
    const Vector2<int> cell = frame.cell_of(frame.in_cells(agent.get(list.position)));
    agent.set(grid.next, view.exchange(grid.heads.offset, grid.heads.count, cell.y * frame.columns + cell.x, id));
  });
}

/// A rectangle of cells, both ends included.
struct CellBox {
  SHOAL_FN bool holds(int x, int y) const { return x >= left && x <= right && y >= bottom && y <= top; }

  SHOAL_FN CellBox grown(const GridFrame& frame) const {
    return {shoal::max(left - 1, 0), shoal::min(right + 1, frame.columns - 1), shoal::max(bottom - 1, 0),
            shoal::min(top + 1, frame.rows - 1)};
  }

  /// A lower bound, in cells, on the distance from `at` to any agent outside the box.
  template <class F>
  SHOAL_FN F clearance(const GridFrame& frame, Vector2<F> at) const {
    F least = splat<F>(kInfinity);
    if (left > 0) least = shoal::min(least, at.x - to_float(left));
    if (right + 1 < frame.columns) least = shoal::min(least, to_float(right + 1) - at.x);
    if (bottom > 0) least = shoal::min(least, at.y - to_float(bottom));
    if (top + 1 < frame.rows) least = shoal::min(least, to_float(top + 1) - at.y);
    return shoal::max(least * 0.999f - GridFrame::kSlack, 0.f);
  }

  int left, right, bottom, top;
};

SHOAL_FN CellBox box_around(Vector2<int> cell) { return {cell.x, cell.x, cell.y, cell.y}; }

#ifndef __CUDACC__
inline CellBox box_around(Vector2<IntLanes> cells) {
  CellBox box = box_around(Vector2<int>{cells.x[0], cells.y[0]});
  for (int lane = 1; lane < kLanes; ++lane) {
    const int x = cells.x[lane];
    const int y = cells.y[lane];
    box = {shoal::min(box.left, x), shoal::max(box.right, x), shoal::min(box.bottom, y), shoal::max(box.top, y)};
  }
  return box;
}
#endif

/// Calls `visit(agent)` in ever wider rings around `here`, until all others lie beyond the squared distance `needed()`.
template <class State, class F, class Visit, class Needed>
SHOAL_FN void visit_nearby(const State& state, const Neighbours& list, Vector2<F> here, const Visit& visit,
                           const Needed& needed) {
  const GridState grid(list);
  const GridFrame frame = grid.frame(state);
  const Vector2<F> at = frame.in_cells(here);
  CellBox done{0, -1, 0, -1};
  for (CellBox box = box_around(frame.cell_of(at));; done = box, box = box.grown(frame)) {
    // One loop over the ring's agents, not one for each cell, so that the threads of a warp stay together.
    int x = box.left - 1;
    int y = box.bottom;
    for (int agent = -1;; agent = state.get(grid.next, agent)) {
      while (agent < 0 && y <= box.top) {
        if (done.holds(++x, y)) x = done.right + 1;
        if (x <= box.right) {
          agent = state.get(grid.heads, y * frame.columns + x);
        } else {
          x = box.left - 1;
          ++y;
        }
      }
      if (agent < 0) break;
      visit(agent);
    }
    if ((box.right - box.left + 1) * (box.top - box.bottom + 1) == frame.cells()) return;
    const F clearance = box.clearance(frame, at) / frame.cells_per_unit;
    if (!any(!(needed() < clearance * clearance))) return;
  }
}

}  // namespace shoal::detail
