// A view is where a phase runs: one environment, or lanes of them. Each back end derives its own, adding the layout of
// the state (load, store, add, lower, raise).
#pragma once

#include <shoal/detail/sim_args.h>

namespace shoal::detail {

struct Seat {
  int group;
  int slot;  // within the group
};

/// What an index selects, other than state.
enum class Bound {
  kTable,
  kTableRow,
  kTableColumn,
  kAgent,
  kHead,
  kContinuousAction,
  kRank,
  kObservation,
  kChoice,
  kGlobalState
};

/// What an agent may do only in some stages, or with some declaration.
enum class RestrictedCall { kTakeAction, kReward, kTerminate, kMaskWithoutMasks, kWaitWithoutTurns };

class StateViewBase {
 public:
  SHOAL_FN explicit StateViewBase(const SimArgs& args) : args_(&args) {}

  static constexpr bool kAudits = false;
  /// If true, an observer writes to the view's `mask` and `global_state`, which the executor passes on.
  static constexpr bool kStagesOutputs = false;
  template <class Index>
  SHOAL_FN static bool in_range(Bound /*bound*/, Index /*index*/, int /*size*/) {
    return true;
  }

  SHOAL_FN const SimArgs& args() const { return *args_; }
  /// The id of a phase's caller, and the index of its own values. Both differ where agents fill the lanes of a vector.
  SHOAL_FN static int id_of(int caller) { return caller; }
  SHOAL_FN static int own(int caller) { return caller; }

  SHOAL_FN Seat seat(int agent) const {
    if (args_->shape.groups == 1) return {0, agent};
    const auto packed = static_cast<unsigned>(look_up(args_->constants + args_->shape.fields.seats.offset, agent));
    return {static_cast<int>(packed % kMaxGroups), static_cast<int>(packed / kMaxGroups)};
  }

  SHOAL_FN static int look_up(const int* table, int index, int /*size*/ = 0) {
#ifdef __CUDA_ARCH__
    return __ldg(table + index);
#else
    return table[index];
#endif
  }

 private:
  const SimArgs* args_;
};

/// One environment.
class ScalarView : public StateViewBase {
 public:
  using Int = int;

  SHOAL_FN ScalarView(const SimArgs& args, int env) : StateViewBase(args), env_(env) {}

  SHOAL_FN int env() const { return env_; }

  /// This environment's element of an array that has `stride` elements per environment.
  template <class T>
  SHOAL_FN auto read(const T* column, int stride) const {
    return +column[static_cast<std::size_t>(env_) * stride];
  }
  template <class T, class Value>
  SHOAL_FN void write(T* column, int stride, Value value) const {
    column[static_cast<std::size_t>(env_) * stride] = static_cast<T>(value);
  }

  /// Where an agent's observation goes.
  template <class T>
  SHOAL_FN T* observation(Seat seat, Moment moment) const {
    const GroupIo& io = args().io.groups[seat.group];
    return static_cast<T*>(io.observations[moment]) +
           (static_cast<std::size_t>(env_) * io.row_stride + seat.slot) * io.observation_size;
  }

 private:
  int env_;
};

}  // namespace shoal::detail
