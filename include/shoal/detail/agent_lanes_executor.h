// One environment at a time, with its agents in the lanes of a vector. It needs at least kLanes agents.
#pragma once

#include <shoal/detail/lanes_view.h>
#include <shoal/detail/serial_executor.h>

#include <climits>

namespace shoal::detail {

/// Up to kLanes consecutive agents. Spare lanes repeat the first, and write nothing.
class AgentLanesView : public LanesView {
 public:
  using Scalar = SerialExecutor::StateView;
  struct Own {};

  AgentLanesView(const Scalar& scalar, int first, int count)
      : LanesView(scalar.args()), scalar_(scalar), first_(first), count_(count), is_real_(kLaneIndex < count) {}

  const Scalar& scalar() const { return scalar_; }
  int first() const { return first_; }
  int count() const { return count_; }
  IntLanes env() const { return splat<IntLanes>(scalar_.env()); }
  IntLanes id_of(int /*first*/) const { return (kLaneIndex & is_real_) + first_; }
  static Own own(int /*first*/) { return {}; }
  IntLanes seats() const { return own_of(args().constants + args().shape.fields.seats.offset); }

  IntLanes load(int offset, int count, int index) const { return splat<IntLanes>(scalar_.load(offset, count, index)); }
  IntLanes load(int offset, int count, IntLanes index) const { return look_up(scalar_.words() + offset, index, count); }
  IntLanes load(int offset, int /*count*/, Own /*index*/) const { return own_of(scalar_.words() + offset); }
  void store(int offset, int /*count*/, Own /*index*/, IntLanes words) const {
    int* own = scalar_.words() + offset + first_;
    store_lanes(own, is_real_ ? words : load_lanes(own));
  }
  void store(int offset, int count, IntLanes index, IntLanes words) const {
    for (int lane = 0; lane < count_; ++lane) scalar_.store(offset, count, index[lane], words[lane]);
  }
  /// Every agent would write the same word. Set it in `world.once`.
  void store(int offset, int count, int index, IntLanes words) const = delete;

  /// Returns the previous values, as if the lanes took turns.
  IntLanes add(int offset, int count, IntLanes index, IntLanes amount) const {
    IntLanes before{};
    for_lanes_in(lane_bits(is_real_ & (amount != 0)),
                 [&](int lane) { before[lane] = scalar_.add(offset, count, index[lane], amount[lane]); });
    return before;
  }
  IntLanes add(int offset, int count, int index, IntLanes amount) const {
    const IntLanes real = is_real_ & amount;
    int total = scalar_.load(offset, count, index);
    const IntLanes before = per_lane([&](int lane) { return std::exchange(total, wrapping_add(total, real[lane])); });
    scalar_.store(offset, count, index, total);
    return before;
  }
  void lower(int offset, int count, auto index, IntLanes value) const {
    for (int lane = 0; lane < count_; ++lane) scalar_.lower(offset, count, splat<IntLanes>(index)[lane], value[lane]);
  }
  void raise(int offset, IntLanes bits) const {
    for_lanes_in(lane_bits(bits != 0), [&](int lane) { scalar_.raise(offset, bits[lane]); });
  }

 private:
  IntLanes own_of(const int* by_agent) const {
    return is_real_ ? load_lanes(by_agent + first_) : splat<IntLanes>(by_agent[first_]);
  }

  Scalar scalar_;
  int first_, count_;
  IntLanes is_real_;
};

/// The lanes may be of different groups, so most of what touches a group's arrays goes one agent at a time. A call that
/// is meant for one group also reaches the others' lanes, which skip what they lack.
class AgentLanes : public Agent<AgentLanesView> {
 public:
  using Agent::Agent;

  IntLanes group(auto id) const { return get(engine().seats, id) & (kMaxGroups - 1); }
  IntLanes group() const { return view().seats() & (kMaxGroups - 1); }

  IntLanes action(int head = 0) const {
    const SimArgs& args = view().args();
    const IntLanes slots = view().seats() / kMaxGroups;
    IntLanes choices{};
    for (int index = 0; index < args.shape.groups; ++index) {
      const GroupIo& io = args.io.groups[index];
      const IntLanes is_member = group() == index;
      if (!any(is_member) || head >= io.heads.count) continue;
      if (io.heads.is_mixed) {
        return per_lane([&](int lane) { return head < io_of(lane).heads.count ? alone(lane).action(head) : 0; });
      }
      const int size = io.row_stride * io.action_size;
      const int* actions = static_cast<const int*>(io.actions) + std::ptrdiff_t{view().scalar().env()} * size;
      const IntLanes chosen = gather(actions, INT_MAX, (slots & is_member) * io.action_size + head);
      choices = is_member ? shoal::clamp(chosen, 0, io.heads.sizes[head] - 1) : choices;
    }
    return choices;
  }
  FloatLanes continuous_action(int index) const {
    return per_lane([&](int lane) { return has_value(lane, index) ? alone(lane).continuous_action(index) : 0.f; });
  }
  FloatLanes unbounded_action(int index) const {
    return per_lane([&](int lane) { return has_value(lane, index) ? alone(lane).unbounded_action(index) : 0.f; });
  }

  IntLanes is_scripted() const {
    return per_lane([&](int lane) { return alone(lane).is_scripted() ? -1 : 0; });
  }
  void set_action(int head, auto choice) const {
    for (int lane = 0; lane < view().count(); ++lane) {
      if (head < io_of(lane).heads.count) alone(lane).set_action(head, splat<IntLanes>(choice)[lane]);
    }
  }
  void set_continuous_action(int index, auto value) const {
    for (int lane = 0; lane < view().count(); ++lane) {
      if (has_value(lane, index)) alone(lane).set_continuous_action(index, splat<FloatLanes>(value)[lane]);
    }
  }

 protected:
  const GroupIo& io_of(int lane) const { return view().args().io.groups[group()[lane]]; }

 private:
  Agent<AgentLanesView::Scalar> alone(int lane) const { return {view().scalar(), id()[lane], Purpose::kStep, 0}; }
  bool has_value(int lane, int index) const { return index < io_of(lane).action_size - io_of(lane).heads.count; }
};

/// As Observer, writing to [value][lane].
class ObserverLanes : public AgentLanes {
 public:
  ObserverLanes(const AgentLanesView& view, int phase, Moment moment, FloatLanes* row)
      : AgentLanes(view, view.first(), Purpose::kObserve, phase), moment_(moment), row_(row) {}

  void observe(auto value) { observe_at(next_++, value); }
  template <class F>
  void observe(Vector2<F> value) {
    observe(value.x);
    observe(value.y);
  }
  void observe_at(int index, auto value) const { row_[index] = splat<FloatLanes>(value); }

  void wait(auto condition) const {
    for_each([&](const auto& observer, int lane) { observer.wait(splat<IntLanes>(condition)[lane] != 0); });
  }
  void allow(int choice, auto legal) const {
    for_each([&](const auto& observer, int lane) {
      if (choice < io_of(lane).heads.total) observer.allow(choice, splat<IntLanes>(legal)[lane] != 0);
    });
  }
  void set_global_state(IntLanes index, auto value) const {
    for_each([&](const auto& observer, int lane) {
      observer.set_global_state(index[lane], splat<FloatLanes>(value)[lane]);
    });
  }

 private:
  void for_each(const auto& visit) const {
    for (int lane = 0; lane < view().count(); ++lane)
      visit(Observer(view().scalar(), view().first() + lane, 0, moment_, static_cast<float*>(nullptr), 0), lane);
  }

  Moment moment_;
  FloatLanes* row_;
  int next_ = 0;
};

/// The engine's own phases, and those that are not over agents, run as in SerialExecutor.
class AgentLanesExecutor : public SerialExecutor {
 public:
  AgentLanesExecutor(const SimArgs& args, int env, void* workspace)
      : SerialExecutor(args, env), row_(static_cast<FloatLanes*>(workspace)) {}

  void each_agent_in_lanes(Purpose stage, int number, const auto& phase) const {
    for_vectors([&](const AgentLanesView& lanes) {
      AgentLanes agents(lanes, lanes.first(), stage, number);
      phase(agents);
    });
  }

  template <class Parts>
  void observe_in_lanes(Moment moment, const Parts& parts) const {
    for_each(args().shape.agents, [&](const StateView& view, int id) { parts.begin(view, id); });
    for_vectors([&](const AgentLanesView& lanes) {
      ObserverLanes observers(lanes, parts.phase, moment, row_);
      parts.env.observe(observers);
      write_observations<typename Parts::Value>(lanes, moment);
    });
  }

 private:
  /// The partial vector comes first, so that no vector reaches past the last agent.
  void for_vectors(const auto& visit) const {
    const int agents = args().shape.agents;
    for (int first = 0, count = (agents - 1) % kLanes + 1; first < agents; first += std::exchange(count, kLanes))
      visit(AgentLanesView(view(), first, count));
  }

  template <class T>
  void write_observations(const AgentLanesView& lanes, Moment moment) const {
    T* rows[kLanes];
    int sizes[kLanes];
    for (int lane = 0; lane < kLanes; ++lane) {
      const Seat seat = view().seat(lanes.first() + (lane < lanes.count() ? lane : 0));
      rows[lane] = view().observation<T>(seat, moment);
      sizes[lane] = args().io.groups[seat.group].observation_size;
    }
    int done = 0;
    if constexpr (std::is_same_v<T, float>) {
      const int shortest = least_lane(load_lanes(sizes));
      for (; done < shortest && shortest >= kLanes; done += kLanes) {
        done = shoal::min(done, shortest - kLanes);  // the last block overlaps the one before
        transpose_block(reinterpret_cast<const float*>(row_ + done), kLanes,
                        [&](int lane) { return rows[lane] + done; });
      }
    }
    for (int lane = 0; lane < lanes.count(); ++lane) {
      for (int index = done; index < sizes[lane]; ++index) rows[lane][index] = static_cast<T>(row_[index][lane]);
    }
  }

  FloatLanes* row_;
};

}  // namespace shoal::detail
