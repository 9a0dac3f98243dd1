// The latest steps of a shard's experience, kept for off-policy learning.
#pragma once

#include "engine/algorithms/state_dict.h"

namespace shoal::engine {

/// The values that change between iterations, in device memory. Steps are those of one environment.
struct ReplayClock {
  std::int64_t steps_before;  // this iteration
  std::int64_t first_step;    // that was stored; not 0 after a resume without the buffer
  std::uint32_t draws_before;
  float noise;      // how much the learner explores; 1 during warm-up
  bool warming_up;  // it acts at random
  bool learns, moves_targets;
};

/// Copies one row of one frame of a rollout into the ring buffer, with the action, reward and outcome that follow it.
struct StoreTransitions {
  kernels::Experience rollout, ring;
  const ReplayClock* clock;
  // [step][env]. Where they are given, a truncation also keeps the final frame of agents that had left.
  const std::uint8_t *terminated = nullptr, *truncated = nullptr;

  SHOAL_FN int count() const { return rollout.sample_count() + rollout.rows; }

  SHOAL_FN void operator()(int sample) const {
    const int step = sample / rollout.rows;
    const int row = sample % rollout.rows;
    const std::int64_t time = clock->steps_before + step;
    copy_frame(step, ring.frames.ring_frame(time), row);
    if (step == rollout.frames.steps) return;
    const std::size_t entry = ring.frames.ring_step(time) * ring.rows + row;
    for (int i = 0; i < ring.action_size; ++i)
      ring.actions[entry * ring.action_size + i] = rollout.active[sample] != 0 ? rollout.action(sample, i) : 0;
    ring.rewards[entry] = rollout.rewards[sample];
    ring.outcomes[entry] = rollout.outcomes[sample];
    const int env_step = sample / ring.agents;
    if (rollout.outcomes[sample] == detail::kTruncated ||
        (truncated != nullptr && truncated[env_step] != 0 && terminated[env_step] == 0))
      copy_frame(rollout.frames.final_frame(step), ring.frames.ring_final_frame(time), row);
  }

  SHOAL_FN void copy_frame(int from, int to, int row) const {
    const int source = from * ring.rows + row;
    const int target = to * ring.rows + row;
    copy(rollout.observations, source, ring.observations, target, ring.observation_size);
    ring.active[target] = rollout.active[source];
    if (ring.masks != nullptr) copy(rollout.masks, source, ring.masks, target, ring.heads.total);
    if (ring.states.data != nullptr && ring.states.data != ring.observations.data && row % ring.agents == 0)
      copy(rollout.states, source / ring.agents, ring.states, target / ring.agents, ring.state_size);
  }

  SHOAL_FN static void copy(kernels::EncodedRows from, std::size_t source, kernels::EncodedRows to, std::size_t target,
                            int size) {
    from.from(source, size).copy_row(to.from(target, size), size);
  }
  SHOAL_FN static void copy(const std::uint8_t* from, std::size_t source, std::uint8_t* to, std::size_t target,
                            int size) {
    for (int i = 0; i < size; ++i) to[target * size + i] = from[source * size + i];
  }
};

/// One update's draws from a shard's buffer, once the iteration's rollout is in it.
struct ReplayDraws {
  kernels::Experience ring;
  const ReplayClock* clock;
  std::uint64_t seed;
  int first_env, first_group;
  int rollout_steps;
  int update;  // within the iteration

  /// The step after the newest, and how many steps before it the buffer holds.
  SHOAL_FN std::int64_t end() const { return clock->steps_before + rollout_steps; }
  SHOAL_FN int stored() const { return static_cast<int>(shoal::min(end() - clock->first_step, ring.frames.steps)); }

  SHOAL_FN kernels::RandomStream<int> stream(kernels::Purpose purpose, int index) const {
    return {seed, purpose, first_group, first_env, index, static_cast<int>(clock->draws_before + update)};
  }
  /// In [0, count). A buffer may have more entries than `RandomStream::below` can reach.
  SHOAL_FN static int below(kernels::RandomStream<int>& random, std::uint64_t count) {
    return static_cast<int>(static_cast<std::uint32_t>(random.bits()) * count >> 32);
  }
};

/// A ring buffer of `steps` steps, laid out as `rollout` is. Observations are stored once.
class ReplayBuffer {
 public:
  enum class States {
    kNone,
    kObservations,  // an environment's observations, side by side, serve as its state
    kOwn,
  };

  /// For one agent set of a shard, which must outlive it.
  ReplayBuffer(const Shard& shard, const kernels::Experience& rollout, int steps, bool keeps_states)
      : ReplayBuffer(shard.backend(), rollout, steps,
                     !keeps_states                      ? States::kNone
                     : shard.global_state().size() == 0 ? States::kObservations
                                                        : States::kOwn) {
    store_.terminated = shard.terminated().data();
    store_.truncated = shard.truncated().data();
  }

  ReplayBuffer(kernels::Backend backend, const kernels::Experience& rollout, int steps, States states)
      : store_{rollout, rollout, nullptr} {
    kernels::Experience& ring = store_.ring;
    ring.frames = kernels::Frames::of_ring(steps, rollout.frames.time_limit);
    const std::size_t samples = static_cast<std::size_t>(steps) * rollout.rows;
    const std::size_t frames = static_cast<std::size_t>(ring.frames.count()) * rollout.rows;
    if (frames > INT_MAX) throw ShardTooLarge("a shard cannot index so large a replay buffer; raise shards");
    ring.observations.data = (observations_ = {backend, frames * observation_bytes()}).data();
    states_ = {backend, states == States::kOwn ? frames / rollout.agents * rollout.state_size : 0};
    ring.states = states == States::kObservations ? ring.observations : states_.data();
    ring.active = (active_ = {backend, frames}).data();
    ring.masks = (masks_ = {backend, rollout.masks != nullptr ? frames * rollout.heads.total : 0}).data();
    ring.actions = (actions_ = {backend, samples * rollout.action_size}).data();
    ring.rewards = (rewards_ = {backend, samples}).data();
    ring.outcomes = (outcomes_ = {backend, samples}).data();
  }

  const kernels::Experience& ring() const { return store_.ring; }

  /// Adds the latest rollout.
  void store(const auto& device, const ReplayClock* clock) const {
    StoreTransitions function = store_;
    function.clock = clock;
    device.for_each(function.count(), function);
  }

  /// Adds to `state_dict` the part of the buffer that the first `steps` steps of training have filled.
  void add_to(StateDict& state_dict, const std::string& name, kernels::IndexRange envs, std::int64_t steps) const {
    const kernels::Experience& ring = store_.ring;
    const kernels::Frames& frames = ring.frames;
    const auto add = [&](const std::string& part, auto* values, std::int64_t count, std::int64_t size) {
      state_dict.add_per_env(name + ".replay." + part, values, envs, count, size * ring.agents);
    };
    const auto add_frames = [&](const std::string& prefix, std::size_t first, std::int64_t count) {
      const std::size_t row = first * ring.rows;
      const kernels::EncodedRows observed = ring.observations.from(row, ring.observation_size);
      observed.are_floats() ? add(prefix + "observations", observed.floats(), count, ring.observation_size)
                            : add(prefix + "observations", observed.bytes(), count, observation_bytes());
      add(prefix + "active", ring.active + row, count, 1);
      if (ring.masks != nullptr) add(prefix + "masks", ring.masks + row * ring.heads.total, count, ring.heads.total);
      if (states_.size() == 0) return;
      state_dict.add_per_env(name + ".replay." + prefix + "states",
                             states_.data() + row / ring.agents * ring.state_size, envs, count, ring.state_size);
    };
    const std::int64_t filled = std::min<std::int64_t>(steps, frames.steps);
    add_frames("", 0, filled + 1);
    add_frames("final_", frames.steps + 1,
               std::min<std::int64_t>(kernels::divide_up(steps, frames.time_limit), frames.finals));
    ring.heads.count > 0 ? add("actions", ring.actions, filled, ring.action_size)
                         : add("actions", reinterpret_cast<float*>(ring.actions), filled, ring.action_size);
    add("rewards", ring.rewards, filled, 1);
    add("outcomes", ring.outcomes, filled, 1);
  }

 private:
  int observation_bytes() const {
    return kernels::EncodedRows::row_bytes(ring().observations.type, ring().observation_size);
  }

  StoreTransitions store_;
  kernels::Buffer<float> states_, rewards_;
  kernels::Buffer<int> actions_;
  kernels::Buffer<std::uint8_t> observations_, active_, masks_, outcomes_;
};

}  // namespace shoal::engine
