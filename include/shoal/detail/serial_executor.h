#pragma once

#include <shoal/detail/nearest.h>
#include <shoal/detail/ranking.h>
#include <shoal/detail/state_view.h>

#include <utility>

namespace shoal::detail {

/// One environment at a time, so phases may branch freely. Neighbour searches use the lanes across agents.
class SerialExecutor {
 public:
  class StateView : public ScalarView {
   public:
    StateView(const SimArgs& args, int env)
        : ScalarView(args, env), state_(args.state + static_cast<std::size_t>(env) * args.shape.state_words) {}

    int load(int offset, int /*count*/, int index) const { return state_[offset + index]; }
    void store(int offset, int /*count*/, int index, int word) const { state_[offset + index] = word; }
    int add(int offset, int /*count*/, int index, int amount) const {
      return std::exchange(state_[offset + index], wrapping_add(state_[offset + index], amount));
    }
    void lower(int offset, int /*count*/, int index, int value) const {
      state_[offset + index] = shoal::min(state_[offset + index], value);
    }
    void raise(int offset, int bits) const { state_[offset] |= bits; }
    int* words() const { return state_; }

   private:
    int* state_;
  };

  SerialExecutor(const SimArgs& args, int env) : view_(args, env) {}

  const SimArgs& args() const { return view_.args(); }

  // Phases run only after a selection that chose something, which here is the one environment.
  bool select(const auto& test) const { return test(view_); }
  void select_all() const {}
  int of_own_env(const auto& read) const { return read(view_); }

  void for_each(int count, const auto& phase) const {
    for (int index = 0; index < count; ++index) phase(view_, index);
  }

  template <class T>
  void observe_each(Moment moment, const auto& phase) const {
    for (int id = 0; id < args().shape.agents; ++id) phase(view_, id, view_.observation<T>(view_.seat(id), moment));
  }

  /// Out of line, so that it is compiled once however often it is called.
  __attribute__((noinline)) void find_neighbours(const Neighbours& shared_list) const {
    vectorized([executor = *this, list = shared_list] { executor.search(list); });
  }

  void rank(const Ranking& ranking) const { rank_values(*this, ranking, RadixPlan::serial()); }

 protected:
  const StateView& view() const { return view_; }

 private:
  /// With a grid, the lanes of a vector keep to one row of it, so that they search much the same cells.
  void search(const Neighbours& list) const {
    const StateAccess state(view_, 0);
    const GridState grid(list);
    const bool has_grid = list.grid >= 0;
    if (has_grid) build_grid(*this, list);
    const int rows = has_grid ? 2 * grid.frame(state).rows : 1;
    for (int row = 0, begin = 0, end = 0; row < rows; ++row, begin = end) {
      end = has_grid ? state.get(grid.starts, (row + 1) * grid.frame(state).columns) : list.visible.count;
      for (int first = begin; first < end; first += kLanes)  // the last vector overlaps the one before
        search_from(list, shoal::max(shoal::min(first, end - kLanes), begin), end);
    }
  }

  /// Spare lanes repeat the last place.
  void search_from(const Neighbours& list, int first, int end) const {
    const StateAccess state(view_, 0);
    const IntLanes places = shoal::min(kLaneIndex + first, end - 1);
    const bool is_whole = first + kLanes <= end;
    const auto own = [&](int offset) {
      const int* words = view_.words() + offset;
      return is_whole ? load_lanes(words + first) : map_lanes(places, [&](int place) { return words[place]; });
    };
    const IntLanes ids = list.grid < 0 ? places : own(GridState(list).ids.offset);
    const Field<Vec2> positions = list.grid < 0 ? list.position : GridState(list).positions;
    const Vector2 here{bit_cast<FloatLanes>(own(positions.offset)),
                       bit_cast<FloatLanes>(own(positions.offset + positions.count))};
    NeighbourSearch(state, list, here, places).run([&](int rank, IntLanes found) {
      if (list.grid < 0 && is_whole) return store_lanes(view_.words() + list.ids(rank).offset + first, found);
      for (int lane = 0; lane < kLanes; ++lane) state.set(list.ids(rank), ids[lane], found[lane]);
    });
  }

  StateView view_;
};

}  // namespace shoal::detail
