// Runs an environment on the CPU. State is [chunk][word][lane]: a chunk is one environment, or kLanes in lockstep.
#pragma once

#include <shoal/detail/episode.h>
#include <shoal/detail/nearest.h>
#include <shoal/detail/site.h>

namespace shoal::detail {

/// One environment at a time, so phases may branch freely. Neighbour searches use the lanes across agents.
class SerialExecutor {
 public:
  class Site : public ScalarSite {
   public:
    Site(const SimArgs& args, int env)
        : ScalarSite(args, env), state_(args.state + static_cast<std::size_t>(env) * args.shape.state_words) {}

    int load(int offset, int /*count*/, int index) const { return state_[offset + index]; }
    void store(int offset, int /*count*/, int index, int word) const { state_[offset + index] = word; }
    void add(int offset, int /*count*/, int index, int amount) const { state_[offset + index] += amount; }
    void raise(int offset, int bits) const { state_[offset] |= bits; }

   private:
    int* state_;
  };

  SerialExecutor(const SimArgs& args, int env, void* /*workspace*/) : site_(args, env) {}

  const SimArgs& args() const { return site_.args(); }

  // Phases run only after a selection that chose something, which here is the one environment.
  bool select(const auto& test) const { return test(site_); }
  void select_all() const {}

  void for_each(int count, const auto& phase) const {
    for (int index = 0; index < count; ++index) phase(site_, index);
  }

  void observe_each(Moment moment, const auto& phase) const {
    for (int id = 0; id < args().shape.agents; ++id) phase(site_, id, site_.observation(site_.seat(id), moment));
  }

  void find_neighbours(const Neighbours& list) const {
    const StateAccess state(site_, 0);
    const int agents = args().shape.agents;
    for (int first = 0; first < agents; first += kLanes) {
      const IntLanes self = shoal::min(kLaneIndex + first, agents - 1);  // spare lanes repeat the last agent
      const Vector2 here{per_lane([&](int lane) { return state.get(list.position, self[lane]).x; }),
                         per_lane([&](int lane) { return state.get(list.position, self[lane]).y; })};
      search_nearest(state, list, here, self, [&](int rank, IntLanes ids) {
        for (int lane = 0; lane < kLanes; ++lane) state.set(list.ids(rank), self[lane], ids[lane]);
      });
    }
  }

 private:
  Site site_;
};

/// kLanes environments at a time, one in each vector lane. Unselected lanes compute too, but write nothing.
class LockstepExecutor {
 public:
  class Site : public SiteBase {
   public:
    using Int = IntLanes;

    Site(const SimArgs& args, int chunk)
        : SiteBase(args),
          state_(args.state + static_cast<std::size_t>(chunk) * args.shape.state_words * kLanes),
          first_env_(chunk * kLanes) {}

    IntLanes env() const { return kLaneIndex + first_env_; }

    static IntLanes look_up(const int* table, int index) { return splat<IntLanes>(table[index]); }
    static IntLanes look_up(const int* table, IntLanes index) {
      return per_lane([&](int lane) { return table[index[lane]]; });
    }

    IntLanes load(int offset, int /*count*/, int index) const { return load_lanes(word(offset + index)); }
    IntLanes load(int offset, int count, IntLanes index) const {
      const IntLanes inside = shoal::clamp(index, 0, count - 1);  // with no branches, a -1 is read and then discarded
      return per_lane([&](int lane) { return word(offset + inside[lane])[lane]; });
    }
    void store(int offset, int count, int index, IntLanes words) const {
      store_lanes(word(offset + index), whole_ ? words : selected_ != 0 ? words : load(offset, count, index));
    }
    void add(int offset, int count, int index, IntLanes amount) const {
      store(offset, count, index, load(offset, count, index) + amount);
    }
    void add(int offset, int /*count*/, IntLanes index, IntLanes amount) const {
      for_selected([&](int lane) {
        if (amount[lane] != 0) word(offset + index[lane])[lane] += amount[lane];
      });
    }
    void raise(int offset, IntLanes bits) const { store(offset, 1, 0, load(offset, 1, 0) | bits); }

    template <class T>
    Lanes<T> read(const T* column, std::size_t stride) const {
      const T* first = column + first_env_ * stride;
      if (whole_) return per_lane([&](int lane) { return +first[lane * stride]; });
      Lanes<T> values{};
      for_selected([&](int lane) { values[lane] = first[lane * stride]; });
      return values;
    }
    template <class T, class Values>
    void write(T* column, std::size_t stride, Values values) const {
      T* first = column + first_env_ * stride;
      for_selected([&](int lane) { first[lane * stride] = static_cast<T>(values[lane]); });
    }

   private:
    friend class LockstepExecutor;

    int* word(int index) const { return state_ + static_cast<std::ptrdiff_t>(index) * kLanes; }

    void for_selected(const auto& visit) const {
      if (whole_) {
        SHOAL_UNROLL
        for (int lane = 0; lane < kLanes; ++lane) visit(lane);
      } else {
        for (int lane = 0; lane < kLanes; ++lane) {
          if (selected_[lane] != 0) visit(lane);
        }
      }
    }

    IntLanes selected_{};
    int* state_;
    int first_env_;
    bool whole_ = false;  // every lane is selected
  };

  LockstepExecutor(const SimArgs& args, int chunk, void* workspace)
      : site_(args, chunk), row_(static_cast<FloatLanes*>(workspace)) {
    select_all();
  }

  const SimArgs& args() const { return site_.args(); }

  bool select(const auto& test) {
    select_all();
    site_.selected_ &= test(site_);
    site_.whole_ = !any(site_.selected_ == 0);
    return any(site_.selected_);
  }
  void select_all() {
    site_.selected_ = site_.env() < args().envs;
    site_.whole_ = site_.first_env_ + kLanes <= args().envs;
  }

  void for_each(int count, const auto& phase) const {
    for (int index = 0; index < count; ++index) phase(site_, index);
  }

  void observe_each(Moment moment, const auto& phase) const {
    for (int id = 0; id < args().shape.agents; ++id) {
      phase(site_, id, row_);
      deliver(site_.seat(id), moment);
    }
  }

  void find_neighbours(const Neighbours& list) const { find_neighbours_by_agent(*this, list); }

 private:
  /// Turns `row_`, [value][lane], into a row for each environment.
  void deliver(Seat seat, Moment moment) const {
    const GroupIo& io = args().io.groups[seat.group];
    const int size = io.observation_size;
    const std::size_t stride = static_cast<std::size_t>(io.row_stride) * size;
    float* column = io.observations[moment] + static_cast<std::size_t>(seat.slot) * size;
    if (!site_.whole_ || size < kLanes) {
      for (int index = 0; index < size; ++index) site_.write(column + index, stride, row_[index]);
      return;
    }
    for (int done = 0; done < size; done += kLanes) {
      const int index = shoal::min(done, size - kLanes);  // the last block overlaps the one before
      transpose_block(reinterpret_cast<const float*>(row_ + index), kLanes, column + site_.first_env_ * stride + index,
                      stride);
    }
  }

  Site site_;
  FloatLanes* row_;
};

template <class Env>
concept Lockstep = Env::lockstep;

template <class Env>
void run_on_cpu(const void* env_bytes, const SimArgs& shared_args, int first, int last, void* workspace) {
  vectorized([&] {
    // Copies, which no store to the state can alias, so the compiler keeps their members in registers.
    const Env env = *static_cast<const Env*>(env_bytes);
    const SimArgs args = shared_args;
    for (int chunk = first; chunk < last; ++chunk) {
      std::conditional_t<Lockstep<Env>, LockstepExecutor, SerialExecutor> executor(args, chunk, workspace);
      run_operation(env, executor);
    }
  });
}

}  // namespace shoal::detail
