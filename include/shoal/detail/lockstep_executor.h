#pragma once

#include <shoal/detail/lanes_view.h>
#include <shoal/detail/nearest.h>
#include <shoal/detail/ranking.h>

#include <utility>

namespace shoal::detail {

/// kLanes environments at a time, one in each vector lane. Unselected lanes compute too, but write nothing.
/// Lanes past the batch's end repeat its last environment, so they never hold a state that the rules could not reach.
class LockstepExecutor {
 public:
  class StateView : public LanesView {
   public:
    StateView(const SimArgs& args, int chunk)
        : LanesView(args),
          state_(args.state + static_cast<std::size_t>(chunk) * args.shape.state_words * kLanes),
          first_env_(chunk * kLanes),
          real_lanes_(shoal::min(args.envs - first_env_, kLanes)) {}

    IntLanes env() const { return shoal::min(kLaneIndex, real_lanes_ - 1) + first_env_; }

    IntLanes load(int offset, int /*count*/, int index) const { return load_lanes(word(offset + index)); }
    IntLanes load(int offset, int count, IntLanes index) const {
      const IntLanes inside = shoal::clamp(index, 0, count - 1);  // lockstep code reads index -1, then discards it
      return per_lane([&](int lane) { return word(offset + inside[lane])[lane]; });
    }
    void store(int offset, int count, int index, IntLanes words) const {
      store_lanes(word(offset + index), whole_ ? words : selected_ != 0 ? words : load(offset, count, index));
    }
    IntLanes add(int offset, int count, auto index, IntLanes amount) const {
      return update(offset, count, index, amount, amount != 0, [](auto a, auto b) { return wrapping_add(a, b); });
    }
    void lower(int offset, int count, auto index, IntLanes value) const {
      update(offset, count, index, value, splat<IntLanes>(-1), [](auto a, auto b) { return shoal::min(a, b); });
    }
    void raise(int offset, IntLanes bits) const { store(offset, 1, 0, load(offset, 1, 0) | bits); }

    template <class T>
    Lanes<T> read(const T* column, std::size_t stride) const {
      const T* first = column + first_env_ * stride;
      if constexpr (sizeof(T) == 4) {
        if (whole_ && stride == 1) return load_lanes(first);
      }
      if (whole_) return per_lane([&](int lane) { return +first[lane * stride]; });
      return per_lane([&](int lane) { return +first[shoal::min(lane, real_lanes_ - 1) * stride]; });
    }
    template <class T, class Values>
    void write(T* column, std::size_t stride, Values values) const {
      T* first = column + first_env_ * stride;
      if (whole_ && stride == 1) return store_lanes(first, values);
      for_selected(real_lanes_, [&](int lane) { first[lane * stride] = static_cast<T>(values[lane]); });
    }

   private:
    friend class LockstepExecutor;

    int* word(int index) const { return state_ + static_cast<std::ptrdiff_t>(index) * kLanes; }

    /// Returns the previous values.
    IntLanes update(int offset, int count, int index, IntLanes operand, IntLanes /*wanted*/,
                    const auto& combine) const {
      const IntLanes before = load(offset, count, index);
      store(offset, count, index, combine(before, operand));
      return before;
    }
    IntLanes update(int offset, int /*count*/, IntLanes index, IntLanes operand, IntLanes wanted,
                    const auto& combine) const {
      IntLanes before{};
      for_selected(kLanes, [&](int lane) {
        if (wanted[lane] == 0) return;
        int& value = word(offset + index[lane])[lane];
        before[lane] = std::exchange(value, combine(value, int{operand[lane]}));
      });
      return before;
    }

    void for_selected(int lanes, const auto& visit) const {
      if (whole_) {
        SHOAL_UNROLL
        for (int lane = 0; lane < kLanes; ++lane) visit(lane);
      } else {
        for_lanes_in(lane_bits(selected_) & ((1U << lanes) - 1), visit);
      }
    }

    IntLanes selected_{};
    int* state_;
    int first_env_;
    int real_lanes_;
    bool whole_ = false;  // every lane is real, and selected
  };

  LockstepExecutor(const SimArgs& args, int chunk, void* workspace)
      : view_(args, chunk), row_(static_cast<FloatLanes*>(workspace)) {
    select_all();
  }

  const SimArgs& args() const { return view_.args(); }

  bool select(const auto& test) {
    select_all();
    view_.selected_ = test(view_);
    const unsigned chosen = lane_bits(view_.selected_);
    view_.whole_ &= chosen + 1 == 1U << kLanes;
    return chosen != 0;
  }
  void select_all() {
    view_.selected_ = splat<IntLanes>(-1);
    view_.whole_ = view_.real_lanes_ == kLanes;
  }

  void for_each(int count, const auto& phase) const {
    for (int index = 0; index < count; ++index) phase(view_, index);
  }

  template <class T>
  void observe_each(Moment moment, const auto& phase) const {
    for (int id = 0; id < args().shape.agents;) {
      // Agents whose rows follow each other are delivered together, in fewer and wider stores.
      const Seat first = view_.seat(id);
      const int size = args().io.groups[first.group].observation_size;
      int held = 0;
      do {
        phase(view_, id++, row_ + held);
        held += size;
      } while (id < args().shape.agents && held + size <= kHeldValues && view_.seat(id).group == first.group);
      write_observations<T>(first, held, moment);
    }
  }

  void find_neighbours(const Neighbours& list) const { find_neighbours_by_agent(*this, list); }

  /// A sort moves other values in each environment, so the lanes take turns.
  void rank(const Ranking& ranking) const {
    for (int lane = 0; lane < kLanes; ++lane) {
      const OneLane executor(args(), view_.word(0) + lane);
      if (view_.selected_[lane] != 0) rank_values(executor, ranking, RadixPlan::serial());
    }
  }

 private:
  /// Both the executor and the view of a single environment of the chunk.
  struct OneLane : ScalarView {
    OneLane(const SimArgs& args, int* first_word) : ScalarView(args, 0), state(first_word) {}

    int load(int offset, int /*count*/, int index) const { return state[std::ptrdiff_t{offset + index} * kLanes]; }
    void store(int offset, int /*count*/, int index, int word) const {
      state[std::ptrdiff_t{offset + index} * kLanes] = word;
    }
    void for_each(int count, const auto& phase) const {
      for (int index = 0; index < count; ++index) phase(*this, index);
    }

    int* state;
  };

  /// Transposes `row_`, [size][lane], into each environment's observations, starting at the row of `seat`.
  template <class T>
  void write_observations(Seat seat, int size, Moment moment) const {
    const GroupIo& io = args().io.groups[seat.group];
    const std::size_t stride = static_cast<std::size_t>(io.row_stride) * io.observation_size;
    T* rows = ScalarView(args(), view_.first_env_).observation<T>(seat, moment);
    if constexpr (std::is_same_v<T, float>) {
      if (view_.whole_ && size >= 4) return transpose_rows(size, rows, stride);
    }
    view_.for_selected(view_.real_lanes_, [&](int lane) {
      for (int index = 0; index < size; ++index) rows[lane * stride + index] = static_cast<T>(row_[index][lane]);
    });
  }

  void transpose_rows(int size, float* rows, std::size_t stride) const {
    std::ptrdiff_t done = 0;
    for (; done + kLanes <= size; done += kLanes)
      transpose_block(reinterpret_cast<const float*>(row_ + done), kLanes, rows + done, stride);
    if (size - done > 4) transpose_four(row_ + done, rows + done, stride);
    if (size > done) transpose_four(row_ + size - 4, rows + size - 4, stride);  // may overlap earlier stores
  }

  StateView view_;
  FloatLanes* row_;
};

}  // namespace shoal::detail
