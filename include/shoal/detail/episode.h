// The life of an episode, written once for both back ends. An executor runs phases over its selected environments:
//   select(test), select_all()   choose the environments; `select` says whether it chose any
//   for_each(count, phase)       phase(view, index), then a barrier
//   observe_each<T>(moment, phase)  phase(view, agent, row), then stores each row as values of T
//   observe_together(moment, parts)  optional: shares out the `ObservationParts` of each row among threads
//   each_agent_in_lanes, observe_in_lanes   optional: run the author's phases on vectors of agents
//   find_neighbours(list), rank(ranking)   as in World
//   of_own_env(read)             read(view), outside any phase; only for an environment with variants
#pragma once

#include <shoal/detail/state_view.h>
#include <shoal/entity.h>

namespace shoal::detail {

/// Calls `visit(sum, entry, its index among the values of all metrics)` for every `stride`th entry from `first` on.
SHOAL_FN void for_metric_entries(const SimArgs& args, int first, int stride, const auto& visit) {
  const EngineFields& fields = args.shape.fields;
  const int* table = args.constants + fields.metrics.offset;
  SHOAL_KEEP_LOOP
  for (int metric = 0, before = 0; metric < fields.metric_count; ++metric) {
    const Sum sum{StateViewBase::look_up(table, 2 * metric), StateViewBase::look_up(table, 2 * metric + 1)};
    SHOAL_KEEP_LOOP
    for (int entry = first; entry < sum.count; entry += stride) visit(sum, entry, before + entry);
    before += sum.count;
  }
}

template <class Env, class World>
concept HasScripts = requires(const Env& env, World& world) {
  env.act(world, Script{});
};

template <class Env>
struct FixedEnv {
  SHOAL_FN const Env& current(const auto& /*executor*/) const { return env; }
  SHOAL_FN void choose(const auto& /*state*/, const auto& /*view*/) const {}
  SHOAL_FN int time_limit(const auto& /*state*/, const SimShape& shape) const { return shape.time_limit; }

  const Env& env;
};

/// For executors of one environment at a time. See Variants.
template <class Env>
struct EnvVariants {
  SHOAL_FN const Env& current(const auto& executor) const {
    const Variants& variants = executor.args().shape.variants;
    if (variants.count == 1) return *all;
    return all[executor.of_own_env([&](const auto& view) { return index_in(StateAccess(view, 0), variants); })];
  }

  SHOAL_FN void choose(const auto& state, const auto& view) const {
    const SimArgs& args = view.args();
    const Variants& variants = args.shape.variants;
    if (variants.count == 1) return;
    RandomStream random(args.seed, Purpose::kVariant, 0, view.env() + args.first_env, 0,
                        state.get(args.shape.fields.episode));
    state.set(variants.chosen, *args.level * variants.draws + random.below(variants.draws));
  }

  SHOAL_FN int time_limit(const auto& state, const SimShape& shape) const {
    return shape.variants.count == 1 ? shape.time_limit
                                     : state.get(shape.variants.time_limits, index_in(state, shape.variants));
  }

  /// Clamped, since state can be set from outside.
  SHOAL_FN static int index_in(const auto& state, const Variants& variants) {
    return shoal::clamp(state.get(variants.chosen), 0, variants.count - 1);
  }

  const Env* all;
};

SHOAL_FN void start_from_pool(auto& executor) {
  const SimArgs& args = executor.args();
  const StartPool& pool = args.shape.pool;
  executor.for_each(pool.words, [&](const auto& view, int word) {
    const StateAccess state(view, 0);
    RandomStream random(args.seed, Purpose::kStartPool, 0, view.env() + args.first_env, state.integer(0),
                        state.get(args.shape.fields.episode));
    const auto address = [&](int part) {
      return StateViewBase::look_up(args.constants + pool.addresses.offset, 3 * word + part);
    };
    state.set(Field<int>{address(0), address(1)}, address(2),
              state.get(pool.values, random.below(pool.states) * pool.words + word));
  });
}

SHOAL_FN void clear_shaped_rewards(auto& executor) {
  const Field<float> shaped = executor.args().shape.fields.shaped_reward;
  if (shaped.count > 0)
    executor.for_each(shaped.count, [&](const auto& view, int id) { StateAccess(view, id).set(shaped, 0.f); });
}

SHOAL_FN void start_episode(const auto& envs, auto& executor) {
  clear_shaped_rewards(executor);
  const EngineFields& fields = executor.args().shape.fields;
  const int callers = shoal::max(shoal::max(fields.present.count, fields.widest_metric), 1);
  executor.for_each(callers, [&](const auto& view, int id) {
    const StateAccess state(view, id);
    if (id < fields.present.count) state.set(fields.present, 1);
    if (id < fields.widest_metric)
      for_metric_entries(view.args(), id, callers, [&](Sum sum, int entry, int) { state.clear(sum, entry); });
    if (id != 0) return;
    state.set(fields.episode, state.get(fields.episode) + 1);
    envs.choose(state, view);
    state.set(fields.episode_step, 0);
    state.set(fields.episode_end, 0);
  });
  World world(executor, Purpose::kReset);
  envs.current(executor).reset(world);
  if (executor.args().shape.pool.states > 0) start_from_pool(executor);
}

SHOAL_FN void advance(const auto& envs, auto& executor) {
  const SimShape& shape = executor.args().shape;
  const EngineFields& fields = shape.fields;
  if (fields.present.count > 0) {
    executor.for_each(shape.agents, [&](const auto& view, int id) {
      const StateAccess agent(view, id);
      agent.set(fields.acted, agent.get(fields.present));
    });
  }
  World world(executor, Purpose::kStep);
  envs.current(executor).step(world);
  executor.for_each(1, [&](const auto& view, int) {
    const StateAccess state(view, 0);
    const auto step = state.get(fields.episode_step) + 1;
    const auto end = state.get(fields.episode_end);
    state.set(fields.episode_step, step);
    state.set(fields.total_steps, (state.get(fields.total_steps) & 0x3fffffff) + 1);  // wraps, never overflows
    state.set(fields.episode_end, step >= envs.time_limit(state, shape) ? end | kTruncated : end);
  });
}

/// Hands out the step's rewards and end flags.
SHOAL_FN void report_step(auto& executor) {
  const SimArgs& args = executor.args();
  const EngineFields& fields = args.shape.fields;
  executor.for_each(args.shape.agents, [&](const auto& view, int id) {
    const StateAccess agent(view, id);
    const auto end = agent.get(fields.episode_end);
    auto reward = agent.get(fields.reward);
    auto outcome = (end & kTerminated) != 0 ? agent.integer(kTerminated) : end;
    if (fields.present.count > 0) {
      reward = agent.get(fields.acted) != 0 ? reward : agent.real(0);
      outcome = agent.get(fields.present) != 0 ? outcome : agent.integer(kTerminated);
    }
    agent.set(fields.reward, 0.f);

    const Seat seat = view.seat(id);
    const GroupIo& io = args.io.groups[seat.group];
    view.write(io.rewards + seat.slot, io.row_stride, reward);
    view.write(io.outcomes + seat.slot, io.row_stride, outcome);
    if (fields.shaped_reward.count > 0)
      view.write(io.shaped_rewards + seat.slot, io.row_stride, agent.get(fields.shaped_reward));
    if (id < fields.widest_metric) {
      for_metric_entries(args, id, args.shape.agents, [&](Sum sum, int entry, int index) {
        const auto total = any(end != 0) ? agent.get(sum, entry) : agent.real(0);
        view.write(args.io.metrics + index * args.io.metric_stride, 1, end != 0 ? total : agent.real(0));
      });
    }
    if (id != 0) return;
    view.write(args.io.terminated, 1, end & kTerminated);
    view.write(args.io.truncated, 1, (end & kTruncated) / kTruncated);
  });
}

template <class Env>
struct ObservedBy {
  using Value = float;
};
template <class Env>
requires requires { typename Env::Observation; }
struct ObservedBy<Env> {
  using Value = typename Env::Observation;
  static_assert(std::is_same_v<Value, float> || std::is_same_v<Value, std::uint8_t> || std::is_same_v<Value, bool>,
                "an Observation is float, std::uint8_t or bool");
};

template <class Env, class Agent>
inline constexpr Observing kObserving = requires(const Env& env, Agent& agent) {
  env.observe_entity(agent, 0);
}
? Observing::kByEntity : requires(const Env& env, Agent& agent) { env.observe(agent, ThreadGroup(0, 1)); }
? Observing::kSparsely : Observing::kWhole;

/// An agent's observation is written by `begin`, and then either by a group of threads in `sparse`, on a row of zeros,
/// or by `entity` for each entity and then `rest`.
template <class Env, Observing kHow>
struct ObservationParts {
  using Value = typename ObservedBy<Env>::Value;
  static constexpr bool kIsSparse = kHow == Observing::kSparsely;

  SHOAL_FN void begin(const auto& view, int id) const {
    const EngineFields& fields = view.args().shape.fields;
    const Seat seat = view.seat(id);
    const GroupIo& io = view.args().io.groups[seat.group];
    const Observer agent(view, id, phase, moment, static_cast<Value*>(nullptr), 0);
    auto active = agent.integer(1);
    if (fields.present.count > 0) active = agent.get(fields.present) != 0 ? active : active - 1;
    view.write(io.active[moment] + seat.slot, io.row_stride, active);
    if (io.deciding[moment] != nullptr) view.write(io.deciding[moment] + seat.slot, io.row_stride, active);
    if (io.masks[moment] == nullptr) return;
    for (int choice = 0; choice < io.heads.total; ++choice) agent.allow(choice, true);
  }

  SHOAL_FN void sparse(const auto& view, int id, ThreadGroup threads, auto* values) const {
    // It is const, because draws would depend on the number of threads.
    const Observer agent(view, id, phase, moment, values, size_of(view, id));
    env.observe(agent, threads);
  }

  SHOAL_FN void entity(const auto& view, int id, int index, auto* values) const {
    Observer agent(view, id, phase + 1 + index, moment, values, view.args().shape.entity_size);
    env.observe_entity(agent, index);
  }

  SHOAL_FN void rest(const auto& view, int id, auto* values) const {
    const SimShape& shape = view.args().shape;
    Observer agent(view, id, phase, moment, values, size_of(view, id) - shape.entity_count * shape.entity_size);
    env.observe(agent);
  }

  /// All of the above on one thread. The auditor plays each thread of a group, in both orders, to expose any overlap.
  template <class StateView, class Stored>
  SHOAL_FN void whole(const StateView& view, int id, Stored* row) const {
    const SimShape& shape = view.args().shape;
    begin(view, id);
    if constexpr (kIsSparse) {
      memset(static_cast<void*>(row), 0, sizeof(Stored) * size_of(view, id));
      const int threads = StateView::kAudits ? shape.sparse_threads : 1;
      for (int rank = 0; rank < threads; ++rank)
        sparse(view, id, {any((view.env() + id) % 2 == 0) ? rank : threads - 1 - rank, threads}, row);
    } else {
      if constexpr (kHow == Observing::kByEntity) {
        for (int index = 0; index < shape.entity_count; ++index, row += shape.entity_size) entity(view, id, index, row);
      }
      rest(view, id, row);
    }
  }

  SHOAL_FN static int size_of(const auto& view, int id) {
    return view.args().io.groups[view.seat(id).group].observation_size;
  }

  const Env& env;
  int phase;
  Moment moment;
};

template <class Env, class Executor>
SHOAL_FN void observe(const Env& env, Executor& executor, Moment moment) {
  World world(executor, Purpose::kObserve);
  if constexpr (requires(Env writable) { writable.before_observe(world); }) {
    static_assert(
        requires { env.before_observe(world); }, "declare before_observe const");
    env.before_observe(world);
  }
  using StateView = typename Executor::StateView;
  constexpr Observing kHow = kObserving<Env, Observer<StateView, RealOf<typename StateView::Int>>>;
  const ObservationParts<Env, kHow> parts{env, world.phases_run(), moment};
  if constexpr (kHow != Observing::kWhole && requires { executor.observe_together(moment, parts); }) {
    executor.observe_together(moment, parts);
  } else if constexpr (kHow == Observing::kWhole && requires { executor.observe_in_lanes(moment, parts); }) {
    executor.observe_in_lanes(moment, parts);
  } else {
    executor.template observe_each<typename ObservedBy<Env>::Value>(
        moment, [&](const auto& view, int id, auto* row) { parts.whole(view, id, row); });
  }
}

/// Whatever the script leaves unset is the first choice, or the value nearest to 0.
SHOAL_FN void run_script(const auto& env, auto& executor) {
  World world(executor, Purpose::kScript);
  executor.for_each(executor.args().shape.agents, [&](const auto& view, int id) {
    const Agent<std::remove_cvref_t<decltype(view)>> agent(view, id, Purpose::kScript, 0);
    const GroupIo& io = view.args().io.groups[agent.group()];
    for (int head = 0; head < io.heads.count; ++head) agent.set_action(head, 0);
    for (int index = 0; index < io.action_size - io.heads.count; ++index) agent.set_continuous_action(index, 0.f);
  });
  env.act(world, executor.args().script.script);
}

/// `envs` is a FixedEnv or EnvVariants.
template <class Executor>
SHOAL_FN void run_operation(const auto& envs, Executor& executor) {
  const SimArgs& args = executor.args();
  if constexpr (HasScripts<std::remove_cvref_t<decltype(envs.current(executor))>, World<Executor>>) {
    if (args.operation == Operation::kScript) return run_script(envs.current(executor), executor);
  }
  const auto end_of = [&](const auto& view) { return StateAccess(view, 0).get(args.shape.fields.episode_end); };
  const auto has_ended = [&](const auto& view) { return end_of(view) != 0; };

  bool restart = false;
  if (args.operation == Operation::kStep) {
    clear_shaped_rewards(executor);
    // Without automatic reset, an environment that has ended stands still.
    if (args.io.auto_reset || executor.select([&](const auto& view) { return end_of(view) == 0; })) {
      advance(envs, executor);
    }
    executor.select_all();
    report_step(executor);
    if (executor.select(has_ended)) {
      if (!args.io.final_only_if_truncated ||
          executor.select([&](const auto& view) { return end_of(view) == kTruncated; })) {
        observe(envs.current(executor), executor, kFinal);
      }
      restart = args.io.auto_reset && executor.select(has_ended);
    }
  } else if (args.operation == Operation::kReset) {
    restart = args.reset_mask == nullptr ||
              executor.select([&](const auto& view) { return view.read(args.reset_mask, 1) != 0; });
  }
  if (restart) start_episode(envs, executor);
  executor.select_all();
  observe(envs.current(executor), executor, kCurrent);
}

}  // namespace shoal::detail
