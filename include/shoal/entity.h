// What a phase sees: one entity, agent or observer of one environment.
//
// A phase may read any state that no other call of the same phase writes, and write what is its own. `StateView` is the
// back end's business, so take these types as `auto&`. Values are `float`, `int` and `Vec2`, or lanes of them in a
// lockstep environment.
#pragma once

#include <shoal/detail/exact_sum.h>
#include <shoal/detail/random.h>
#include <shoal/detail/state_view.h>

// Under `shoal check`, reports an index that is out of range and yields true. Elsewhere it is false and costs nothing.
#define SHOAL_OUT_OF_RANGE(bound, index, size) \
  (StateView::kAudits && !this->view().in_range(detail::Bound::bound, index, size))

// Calls the auditor under `shoal check`, and does nothing elsewhere.
#define SHOAL_AUDIT(call) \
  if constexpr (StateView::kAudits) this->view().auditor().call

namespace shoal {

/// Reads and writes one environment's state.
template <class StateView>
class StateAccess {
 public:
  using Int = typename StateView::Int;
  using Real = detail::RealOf<Int>;

  SHOAL_FN StateAccess(const StateView& view, int id) : view_(view), id_(id) {}

  /// The index of this agent or entity; 0 in a phase of the whole environment.
  SHOAL_FN auto id() const { return view_.id_of(id_); }

  /// A constant as this phase's number type, to start a sum in code that also runs in lockstep.
  SHOAL_FN static Real real(float value) { return detail::splat<Real>(value); }
  SHOAL_FN static Int integer(int value) { return detail::splat<Int>(value); }

  template <class T, class Index>
  SHOAL_FN auto get(Field<T> field, Index index) const {
    if constexpr (std::is_same_v<T, Vec2>) {
      return Vector2<Real>{get(component(field, 0), index), get(component(field, 1), index)};
    } else {
      return from_word<T>(view_.load(field.offset, field.count, index));
    }
  }
  template <class T>
  SHOAL_FN auto get(Field<T> field) const {
    return get(field, view_.own(id_));
  }
  template <class T>
  SHOAL_FN auto get(Variable<T> variable) const {
    return get(variable.field, 0);
  }
  template <class T, class Index>
  SHOAL_FN auto get(Table<T> table, Index index) const {
    if (SHOAL_OUT_OF_RANGE(kTable, index, table.size)) return from_word<T>(Int{});
    return from_word<T>(StateView::look_up(view_.args().constants + table.offset, index, table.size));
  }
  template <class Row, class Column>
  SHOAL_FN Real get(const Matrix& matrix, Row row, Column column) const {
    if (SHOAL_OUT_OF_RANGE(kTableRow, row, matrix.rows)) return Real{};
    if (SHOAL_OUT_OF_RANGE(kTableColumn, column, matrix.columns)) return Real{};
    return get(matrix.values, row * matrix.columns + column);
  }
  template <class Index>
  SHOAL_FN Real get(Sum sum, Index index) const {
    return detail::value_of_digits<Real>([&](int place) { return get(sum.digit(place), index); });
  }

  template <class T, class Value = T, class Index>
  SHOAL_FN void set(Field<T> field, Index index, Value value) const {
    if constexpr (std::is_same_v<T, Vec2>) {
      set(component(field, 0), index, value.x);
      set(component(field, 1), index, value.y);
    } else if constexpr (std::is_same_v<T, float>) {
      view_.store(field.offset, field.count, index, detail::bit_cast<Int>(detail::splat<Real>(value)));
    } else {
      static_assert(!std::is_floating_point_v<Value>, "convert with shoal::to_int before setting an int field");
      view_.store(field.offset, field.count, index, detail::splat<Int>(value));
    }
  }
  template <class T, class Value = T>
  SHOAL_FN void set(Field<T> field, Value value) const {
    set(field, view_.own(id_), value);
  }
  template <class T, class Value = T>
  SHOAL_FN void set(Variable<T> variable, Value value) const {
    set(variable.field, 0, value);
  }

  // Many agents may `add` to one value in a phase, or `lower` it, but not both. Read the value in a later phase.

  template <class Index, class Amount>
  SHOAL_FN void add(Field<int> field, Index index, Amount amount) const {
    static_assert(!std::is_floating_point_v<Amount>, "add real numbers to a shoal::Sum");
    view_.add(field.offset, field.count, index, detail::splat<Int>(amount));
  }
  template <class Amount>
  SHOAL_FN void add(Variable<int> variable, Amount amount) const {
    add(variable.field, 0, amount);
  }
  template <class Index, class Amount>
  SHOAL_FN void add(Sum sum, Index index, Amount amount) const {
    SHOAL_AUDIT(about_to_add(sum, index, detail::splat<Real>(amount)));
    detail::add_to_digits(detail::splat<Real>(amount), [&](int place, Int digit) {
      return view_.add(sum.digit(place).offset, sum.count, index, digit);
    });
  }
  template <class Amount>
  SHOAL_FN void add(Metric metric, Amount amount) const {
    add(metric.sum, 0, amount);
  }
  template <class Index, class Amount>
  SHOAL_FN void add(MetricVector metric, Index index, Amount amount) const {
    add(metric.sums, index, amount);
  }
  template <class Index>
  SHOAL_FN void clear(Sum sum, Index index) const {
    SHOAL_KEEP_LOOP
    for (int place = 0; place < Sum::kWords; ++place) set(sum.digit(place), index, 0);
  }
  /// Keeps the minimum of the old and new values. If agents lower a cell's entry to their ids, the lowest id wins it.
  template <class Index, class Value>
  SHOAL_FN void lower(Field<int> field, Index index, Value value) const {
    view_.lower(field.offset, field.count, index, detail::splat<Int>(value));
  }

 protected:
  SHOAL_FN const StateView& view() const { return view_; }
  SHOAL_FN const detail::EngineFields& engine() const { return view_.args().shape.fields; }

 private:
  SHOAL_FN static Field<float> component(Field<Vec2> field, int axis) {
    return {field.offset + axis * field.count, field.count};
  }
  template <class T>
  SHOAL_FN static auto from_word(Int word) {
    return detail::bit_cast<std::conditional_t<std::is_same_v<T, float>, Real, Int>>(word);
  }

  StateView view_;
  int id_;
};

/// Any entity, or the environment as a whole.
template <class StateView>
class Entity : public StateAccess<StateView> {
 public:
  using typename StateAccess<StateView>::Int;
  using typename StateAccess<StateView>::Real;

  SHOAL_FN Entity(const StateView& view, int id, detail::Purpose stage, int phase)
      : StateAccess<StateView>(view, id),
        stage_(stage),
        random_(view.args().seed, stage, phase, view.env() + view.args().first_env, detail::splat<Int>(this->id()),
                this->get(stage == detail::Purpose::kReset ? this->engine().episode : this->engine().total_steps)) {}

  /// Take it by reference: a copy would repeat the draws.
  Entity(const Entity&) = delete;

  /// Steps taken in this episode, counting the one under way.
  SHOAL_FN Int time() const {
    return this->get(this->engine().episode_step) + (stage_ == detail::Purpose::kStep ? 1 : 0);
  }

  /// Ends the episode after this step where `condition` holds.
  template <class Condition>
  SHOAL_FN void terminate(Condition condition) const {
    SHOAL_AUDIT(about_to(detail::RestrictedCall::kTerminate));
    this->view().raise(this->engine().episode_end.field.offset, condition ? this->integer(detail::kTerminated) : Int{});
  }

  /// Random draws. Make one per statement or list them in braces: C++ leaves the order of arguments open.
  SHOAL_FN Real uniform(float low, float high) { return low + (high - low) * random_.uniform(); }
  /// In [0, count).
  SHOAL_FN Int uniform_int(int count) { return random_.below(count); }
  SHOAL_FN Real normal() { return random_.normal(); }

 private:
  detail::Purpose stage_;
  detail::RandomStream<Int> random_;
};

template <class StateView>
class Agent : public Entity<StateView> {
 public:
  using Entity<StateView>::Entity;
  using typename Entity<StateView>::Int;
  using typename Entity<StateView>::Real;

  /// The group of agent `id`, as `Setup::group` numbered it.
  SHOAL_FN int group(int id) const {
    if (SHOAL_OUT_OF_RANGE(kAgent, id, this->view().args().shape.agents)) return 0;
    return this->view().seat(id).group;
  }
  SHOAL_FN int group() const { return group(this->id()); }

  /// This step's choice for one head, clamped to its range.
  SHOAL_FN Int action(int head = 0) const {
    if (SHOAL_OUT_OF_RANGE(kHead, head, io().heads.count)) return Int{};
    const int last = io().heads.sizes[head] - 1;
    if (!io().heads.is_mixed) return shoal::clamp(read_action<int>(head), 0, last);
    return to_int(shoal::round(within(read_action<float>(head), {0, to_float(last)})));
  }
  /// One value of this step's continuous action, clamped to its bounds. NaN becomes the lower bound.
  SHOAL_FN Real continuous_action(int index) const {
    if (SHOAL_OUT_OF_RANGE(kContinuousAction, index, io().action_size - io().heads.count)) return Real{};
    return within(unbounded_action(index), io().bounds[index]);
  }
  /// The same value without clamping.
  SHOAL_FN Real unbounded_action(int index) const {
    if (SHOAL_OUT_OF_RANGE(kContinuousAction, index, io().action_size - io().heads.count)) return Real{};
    return read_action<float>(io().heads.count + index);
  }

  /// In `act`: whether the script plays this agent. For any other agent, the two functions below do nothing.
  SHOAL_FN bool is_scripted() const {
    const detail::ScriptCall& call = this->view().args().script;
    return group() == call.group && slot() >= call.first_slot && slot() < call.end_slot;
  }
  template <class Choice>
  SHOAL_FN void set_action(int head, Choice choice) const {
    if (!is_scripted() || SHOAL_OUT_OF_RANGE(kHead, head, io().heads.count)) return;
    const Int chosen = detail::splat<Int>(choice);
    io().heads.is_mixed ? write_action<float>(head, to_float(chosen)) : write_action<int>(head, chosen);
  }
  template <class Value>
  SHOAL_FN void set_continuous_action(int index, Value value) const {
    if (!is_scripted() || SHOAL_OUT_OF_RANGE(kContinuousAction, index, io().action_size - io().heads.count)) return;
    write_action<float>(io().heads.count + index, within(detail::splat<Real>(value), io().bounds[index]));
  }

  /// Adds to this step's reward. An agent that had left before the step gets none.
  template <class Amount>
  SHOAL_FN void reward(Amount amount) const {
    SHOAL_AUDIT(about_to(detail::RestrictedCall::kReward));
    this->set(this->engine().reward, this->get(this->engine().reward) + amount);
  }

  /// Says where this agent is and whether others can find it, ahead of `find_neighbours`.
  template <class Condition>
  SHOAL_FN void place(const Neighbours& neighbours, Vector2<Real> position, Condition visible) const {
    this->set(neighbours.position, position);
    this->set(neighbours.visible, visible ? this->integer(1) : Int{});
  }
  /// The id of the `rank`th nearest visible other agent, or -1. At equal distances the lower id comes first.
  SHOAL_FN Int neighbour(const Neighbours& neighbours, int rank) const {
    if (SHOAL_OUT_OF_RANGE(kRank, rank, neighbours.count)) return this->integer(-1);
    return this->get(neighbours.ids(rank));
  }

 protected:
  SHOAL_FN const detail::GroupIo& io() const { return this->view().args().io.groups[group()]; }
  SHOAL_FN int slot() const { return this->view().seat(this->id()).slot; }

 private:
  SHOAL_FN static Real within(Real value, detail::Bounds bounds) {
    return shoal::min(shoal::max(detail::splat<Real>(bounds.low), value), bounds.high);
  }

  template <class T>
  SHOAL_FN void write_action(int index, auto value) const {
    const int size = io().action_size;
    this->view().write(static_cast<T*>(io().actions) + slot() * size + index, io().row_stride * size, value);
  }

  template <class T>
  SHOAL_FN auto read_action(int index) const {
    SHOAL_AUDIT(about_to(detail::RestrictedCall::kTakeAction));
    const int size = io().action_size;
    return this->view().read(static_cast<const T*>(io().actions) + slot() * size + index, io().row_stride * size);
  }
};

/// An agent writing its observation, and no state. It must write every value, unless observations are sparse.
template <class StateView, class Stored>
class Observer : public Agent<StateView> {
 public:
  using typename Agent<StateView>::Int;
  using typename Agent<StateView>::Real;

  /// It writes the `size` values at `row`.
  SHOAL_FN Observer(const StateView& view, int id, int phase, detail::Moment moment, Stored* row, int size)
      : Agent<StateView>(view, id, detail::Purpose::kObserve, phase), moment_(moment), row_(row), size_(size) {}

  /// Writes the next value, or the next two.
  template <class Value>
  SHOAL_FN void observe(Value value) {
    observe_at(next_++, value);
  }
  template <class F>
  SHOAL_FN void observe(Vector2<F> value) {
    observe(value.x);
    observe(value.y);
  }
  template <class Value>
  SHOAL_FN void observe_at(int index, Value value) const {
    if (SHOAL_OUT_OF_RANGE(kObservation, index, size_)) return;
    row_[index] = detail::splat<Stored>(value);
  }

  /// Says that another agent has the turn, where `condition` holds: this one's next action will be ignored.
  template <class Condition>
  SHOAL_FN void wait(Condition condition) const {
    const detail::GroupIo& io = this->io();
    if (io.deciding[moment_] == nullptr) {
      SHOAL_AUDIT(about_to(detail::RestrictedCall::kWaitWithoutTurns));
      return;
    }
    const Field<int> present = this->engine().present;
    const Int is_present = present.count > 0 ? this->get(present) : this->integer(1);
    this->view().write(io.deciding[moment_] + this->slot(), io.row_stride,
                       condition || is_present == 0 ? Int{} : this->integer(1));
  }

  /// Says whether a choice is legal on the next step; by default all are. Choices are numbered through all heads.
  template <class Condition>
  SHOAL_FN void allow(int choice, Condition legal) const {
    const detail::GroupIo& io = this->io();
    if (io.masks[moment_] == nullptr) {
      SHOAL_AUDIT(about_to(detail::RestrictedCall::kMaskWithoutMasks));
      return;
    }
    if (SHOAL_OUT_OF_RANGE(kChoice, choice, io.heads.total)) return;
    if constexpr (StateView::kStagesOutputs) {
      this->view().mask[choice] = legal ? 1 : 0;
    } else {
      this->view().write(io.masks[moment_] + this->slot() * io.heads.total + choice, io.row_stride * io.heads.total,
                         legal ? this->integer(1) : Int{});
    }
  }

  /// Writes one value of the environment's global state. Between them, the agents write each value once.
  template <class Value>
  SHOAL_FN void set_global_state(int index, Value value) const {
    const detail::SimArgs& args = this->view().args();
    if (SHOAL_OUT_OF_RANGE(kGlobalState, index, args.shape.global_state_size)) return;
    if (args.io.global_state[moment_] == nullptr) return;
    SHOAL_AUDIT(about_to_set_global_state(moment_, index, detail::splat<Real>(value)));
    if constexpr (StateView::kStagesOutputs) {
      this->view().global_state[index] = detail::splat<Real>(value);
    } else {
      this->view().write(args.io.global_state[moment_] + index, args.shape.global_state_size,
                         detail::splat<Real>(value));
    }
  }

 private:
  detail::Moment moment_;
  Stored* row_;
  int size_;
  int next_ = 0;
};

/// The threads that write one sparse observation together. The CPU has a single one.
class ThreadGroup {
 public:
  SHOAL_FN ThreadGroup(int rank, int size) : rank_(rank), size_(size) {}

  /// Calls `visit(index)` for each index in [0, count), on any of the threads.
  SHOAL_FN void each(int count, const auto& visit) const {
    SHOAL_KEEP_LOOP
    for (int index = rank_; index < count; index += size_) visit(index);
  }
  SHOAL_FN void once(const auto& visit) const {
    if (rank_ == 0) visit();
  }

 private:
  int rank_, size_;
};

/// What `reset`, `step`, `before_observe` and `act` are given. Each phase ends for all agents before the next begins.
template <class Executor>
class World {
 public:
  SHOAL_FN World(Executor& executor, detail::Purpose stage) : executor_(executor), stage_(stage) {
    if constexpr (Executor::StateView::kAudits) executor.auditor().begin_stage(stage);
  }

  /// Calls `phase(agent)` for every agent, those that have left included.
  template <class Phase>
  SHOAL_FN void each_agent(const Phase& phase) {
    if constexpr (requires { executor_.each_agent_in_lanes(stage_, phases_, phase); }) {
      executor_.each_agent_in_lanes(stage_, phases_++, phase);
    } else {
      run<Agent>(executor_.args().shape.agents, phase);
    }
  }
  /// Calls `phase(entity)` for `count` other entities.
  template <class Phase>
  SHOAL_FN void each(int count, const Phase& phase) {
    run<Entity>(count, phase);
  }
  /// Calls `phase(env)` once.
  template <class Phase>
  SHOAL_FN void once(const Phase& phase) {
    run<Entity>(1, phase);
  }
  /// Finds the neighbours of the agents as an earlier phase placed them.
  SHOAL_FN void find_neighbours(const Neighbours& neighbours) {
    if (neighbours.count > 0) executor_.find_neighbours(neighbours);
  }

  /// Ranks the values that an earlier phase set, in time proportional to their number.
  SHOAL_FN void rank(const Ranking& ranking) { executor_.rank(ranking); }

  SHOAL_FN int phases_run() const { return phases_; }

 private:
  template <template <class> class Subject, class Phase>
  SHOAL_FN void run(int count, const Phase& phase) {
    using StateView = typename Executor::StateView;
    if constexpr (StateView::kAudits)
      executor_.auditor().name_phase(phases_, std::is_same_v<Subject<StateView>, Agent<StateView>>);
    executor_.for_each(count, [&](const StateView& view, int id) {
      Subject<StateView> subject(view, id, stage_, phases_);
      phase(subject);
    });
    ++phases_;
  }

  Executor& executor_;
  detail::Purpose stage_;
  int phases_ = 0;
};

}  // namespace shoal

#undef SHOAL_OUT_OF_RANGE
#undef SHOAL_AUDIT
