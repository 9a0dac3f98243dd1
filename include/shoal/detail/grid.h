// A uniform grid over the visible agents, fitted to them afresh for each search. A counting sort lines the agents up
// by cell, so a row of cells is one run of memory. Their order within a cell varies on a GPU, and no result depends on
// it.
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

/// Where a grid's parts lie in the state. An agent's bucket is its cell, plus the number of cells if it is invisible.
struct GridState {
  static constexpr int kSlices = 32;  // parts of a reduction or a scan, which run in parallel

  /// A circle as wide as two cells then holds twice the neighbours that are wanted, and so nearly always them all.
  SHOAL_FN static int agents_per_cell(const Neighbours& list) { return list.count / 2 + 2; }
  SHOAL_FN static int most_cells(const Neighbours& list) { return 3 * list.visible.count / agents_per_cell(list) + 4; }

  SHOAL_FN explicit GridState(const Neighbours& list)
      : low{list.grid, kSlices},
        high{list.grid + 2 * kSlices, kSlices},
        totals{list.grid + 4 * kSlices, kSlices},
        reals{list.grid + 5 * kSlices, 3},
        sides{reals.offset + 3, 2},
        ids{sides.offset + 2, list.visible.count},
        positions{ids.offset + ids.count, ids.count},
        starts{ids.offset + 3 * ids.count, 2 * most_cells(list) + 1} {}

  SHOAL_FN int words() const { return starts.offset + starts.count - low.offset; }

  SHOAL_FN GridFrame frame(const auto& state) const {
    return {{state.get(reals, 0), state.get(reals, 1)}, state.get(reals, 2), state.get(sides, 0), state.get(sides, 1)};
  }

  Field<Vec2> low, high;
  Field<int> totals;
  Field<float> reals;
  Field<int> sides;
  Field<int> ids;  // in the order of the buckets, as are the positions
  Field<Vec2> positions;
  Field<int> starts;  // by bucket, and then the end of the last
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
    if (count <= per_cell || !(size.x >= 0 && size.y >= 0 && longest > 1e-15f && longest < 1e15f)) return {};
    const float wanted = to_float(count) / to_float(per_cell);
    const float cell =
        shoal::max(shoal::sqrt(size.x * size.y / wanted), longest / shoal::min(wanted, to_float(kLongestSide)));
    return {low, 1 / cell, to_int(size.x / cell) + 1, to_int(size.y / cell) + 1};
  }

  Vec2 low{kInfinity, kInfinity}, high{-kInfinity, -kInfinity};
  int count = 0;
};

SHOAL_FN void fit_grid(const auto& executor, const Neighbours& list) {
  const GridState grid(list);
  executor.for_each(GridState::kSlices, [&](const auto& view, int slice) {
    const StateAccess state(view, slice);
    Extent extent;
    for (int agent = slice; agent < list.visible.count; agent += GridState::kSlices) {
      const Vec2 position = state.get(list.position, agent);
      if (state.get(list.visible, agent) != 0) extent.include(position, position, 1);
    }
    state.set(grid.low, extent.low);
    state.set(grid.high, extent.high);
    state.set(grid.totals, extent.count);
  });
  executor.for_each(1, [&](const auto& view, int) {
    const StateAccess state(view, 0);
    Extent extent;
    SHOAL_KEEP_LOOP
    for (int slice = 0; slice < GridState::kSlices; ++slice)
      extent.include(state.get(grid.low, slice), state.get(grid.high, slice), state.get(grid.totals, slice));
    const GridFrame frame = extent.frame(GridState::agents_per_cell(list));
    state.set(grid.reals, 0, frame.origin.x);
    state.set(grid.reals, 1, frame.origin.y);
    state.set(grid.reals, 2, frame.cells_per_unit);
    state.set(grid.sides, 0, frame.columns);
    state.set(grid.sides, 1, frame.rows);
  });
}

/// A bucket is counted in the entry of `starts` after its own. The scan turns that entry into the bucket's start, and
/// filling the bucket moves it on to the start of the next.
SHOAL_FN void sort_into_grid(const auto& executor, const Neighbours& list) {
  const GridState grid(list);
  const Field<int> counter_of = list.ids(0);  // free until the search
  const auto for_own_counters = [&](const auto& state, const auto& visit) {
    const int counters = 2 * grid.frame(state).cells() + 1, each = counters / GridState::kSlices + 1;
    SHOAL_KEEP_LOOP
    for (int i = state.id() * each; i < shoal::min((state.id() + 1) * each, counters); ++i) visit(i);
  };
  executor.for_each(GridState::kSlices, [&](const auto& view, int slice) {
    const StateAccess state(view, slice);
    for_own_counters(state, [&](int counter) { state.set(grid.starts, counter, 0); });
  });
  executor.for_each(list.visible.count, [&](const auto& view, int id) {
    const StateAccess agent(view, id);
    const GridFrame frame = grid.frame(agent);
    const Vector2<int> cell = frame.cell_of(frame.in_cells(agent.get(list.position)));
    const int counter = (agent.get(list.visible) == 0 ? frame.cells() : 0) + cell.y * frame.columns + cell.x + 1;
    agent.set(counter_of, counter);
    agent.add(grid.starts, counter, 1);
  });
  executor.for_each(GridState::kSlices, [&](const auto& view, int slice) {
    const StateAccess state(view, slice);
    int total = 0;
    for_own_counters(state, [&](int counter) { total += state.get(grid.starts, counter); });
    state.set(grid.totals, total);
  });
  executor.for_each(GridState::kSlices, [&](const auto& view, int slice) {
    const StateAccess state(view, slice);
    int start = 0;
    SHOAL_KEEP_LOOP
    for (int earlier = 0; earlier < slice; ++earlier) start += state.get(grid.totals, earlier);
    for_own_counters(state, [&](int counter) {
      const int count = state.get(grid.starts, counter);
      state.set(grid.starts, counter, start);
      start += count;
    });
  });
  executor.for_each(list.visible.count, [&](const auto& view, int id) {
    const StateAccess agent(view, id);
    const int place = view.add(grid.starts.offset, grid.starts.count, agent.get(counter_of), 1);
    agent.set(grid.ids, place, id);
    agent.set(grid.positions, place, agent.get(list.position));
  });
}

SHOAL_FN void build_grid(const auto& executor, const Neighbours& list) {
  fit_grid(executor, list);
  sort_into_grid(executor, list);
}

/// A rectangle of cells, both ends included.
struct CellBox {
  /// The least that holds all within `reach` cells of `at`, or of the grid's nearest point to it.
  template <class F>
  SHOAL_FN static CellBox around(const GridFrame& frame, Vector2<F> at, float reach) {
    const auto inside = [](F value, int count) { return value > 0.f ? shoal::min(value, to_float(count)) : F{}; };
    const F x = inside(at.x, frame.columns), y = inside(at.y, frame.rows);
    const auto low = frame.cell_of(Vector2<F>{x - reach, y - reach});
    const auto high = frame.cell_of(Vector2<F>{x + reach, y + reach});
    return {least_lane(low.x), -least_lane(-high.x), least_lane(low.y), -least_lane(-high.y)};
  }

  SHOAL_FN int cells() const { return (right - left + 1) * (top - bottom + 1); }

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

}  // namespace shoal::detail
