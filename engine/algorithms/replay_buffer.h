// The latest steps of a shard's experience, kept for off-policy learning.
#pragma once

#include "engine/algorithms/state_dict.h"

namespace shoal::engine {

/// Copies one row of one frame of a rollout into the ring buffer, with the action, reward and outcome that follow it.
struct StoreTransitions {
  kernels::Experience rollout, ring;
  const std::int64_t* steps_before;  // steps that each environment took before this rollout

  SHOAL_FN int count() const { return rollout.sample_count() + rollout.rows; }

  SHOAL_FN void operator()(int sample) const {
    const int step = sample / rollout.rows;
    const int row = sample % rollout.rows;
    const std::int64_t time = *steps_before + step;
    copy_frame(step, ring.frames.ring_frame(time), row);
    if (step == rollout.frames.steps) return;
    const int entry = ring.frames.ring_step(time) * ring.rows + row;
    copy(rollout.actions, sample, ring.actions, entry, ring.action_size);
    ring.rewards[entry] = rollout.rewards[sample];
    ring.outcomes[entry] = rollout.outcomes[sample];
    if (rollout.outcomes[sample] == detail::kTruncated)
      copy_frame(rollout.frames.final_frame(step), ring.frames.ring_final_frame(time), row);
  }

  SHOAL_FN void copy_frame(int from, int to, int row) const {
    const int source = from * ring.rows + row;
    const int target = to * ring.rows + row;
    copy(rollout.observations, source, ring.observations, target, ring.observation_size);
    ring.active[target] = rollout.active[source];
    if (ring.masks != nullptr) copy(rollout.masks, source, ring.masks, target, ring.heads.total);
  }

  template <class T>
  SHOAL_FN static void copy(const T* from, std::size_t source, T* to, std::size_t target, int size) {
    for (int i = 0; i < size; ++i) to[target * size + i] = from[source * size + i];
  }
};

/// An n-step return: `reward` + `discount` * the value of the observation `next`.
struct Transition {
  int observation = -1;  // frame * rows + row, or -1 for an empty draw, which the losses skip
  int sample = -1;       // step * rows + row, for its action
  int next = -1;
  float reward = 0, discount = 0;
};

/// Draws uniformly from a ring buffer after `end` steps were stored. The transition spans `n_step` steps, or fewer
/// where the agent's episode or the data ends first.
SHOAL_FN Transition draw_transition(const kernels::Experience& ring, std::int64_t end, int n_step, float gamma,
                                    kernels::RandomStream<int> random) {
  const auto below = [&](std::uint64_t count) {
    return static_cast<int>(static_cast<std::uint32_t>(random.bits()) * count >> 32);
  };
  const kernels::Frames& frames = ring.frames;
  const std::int64_t start = end - 1 - below(shoal::min(end, frames.steps));
  const int row = below(ring.rows);
  Transition drawn{frames.ring_frame(start) * ring.rows + row, frames.ring_step(start) * ring.rows + row, -1, 0, 1};
  if (ring.active[drawn.observation] == 0) return {};
  for (std::int64_t step = start; step < shoal::min(start + n_step, end); ++step) {
    const int sample = frames.ring_step(step) * ring.rows + row;
    const int outcome = ring.outcomes[sample];
    drawn.next =
        (outcome == detail::kTruncated ? frames.ring_final_frame(step) : frames.ring_frame(step + 1)) * ring.rows + row;
    drawn.reward += drawn.discount * ring.rewards[sample];
    drawn.discount *= outcome == detail::kTerminated ? 0 : gamma;
    if (outcome != 0) break;
  }
  return drawn;
}

/// A ring buffer of `steps` steps, laid out as `rollout` is but without the global state. Observations are stored once.
class ReplayBuffer {
 public:
  ReplayBuffer(kernels::Backend backend, const kernels::Experience& rollout, int steps) : ring_(rollout) {
    ring_.frames = kernels::Frames::of_ring(steps, rollout.frames.time_limit);
    const std::size_t samples = static_cast<std::size_t>(steps) * rollout.rows;
    const std::size_t frames = static_cast<std::size_t>(ring_.frames.count()) * rollout.rows;
    if (frames > INT_MAX) throw ShardTooLarge("a shard cannot index so large a replay buffer; raise shards");
    ring_.observations = (observations_ = {backend, frames * rollout.observation_size}).data();
    ring_.states = nullptr;
    ring_.active = (active_ = {backend, frames}).data();
    ring_.masks = (masks_ = {backend, rollout.masks != nullptr ? frames * rollout.heads.total : 0}).data();
    ring_.actions = (actions_ = {backend, samples * rollout.action_size}).data();
    ring_.rewards = (rewards_ = {backend, samples}).data();
    ring_.outcomes = (outcomes_ = {backend, samples}).data();
  }

  const kernels::Experience& ring() const { return ring_; }

  /// Adds to `state_dict` the part of the buffer that the first `steps` steps of training have filled.
  void add_to(StateDict& state_dict, const std::string& name, kernels::IndexRange envs, std::int64_t steps) const {
    const kernels::Frames& frames = ring_.frames;
    const auto add = [&](const std::string& part, auto* values, std::int64_t count, std::int64_t size) {
      state_dict.add_per_env(name + ".replay." + part, values, envs, count, size * ring_.agents);
    };
    const auto add_frames = [&](const std::string& prefix, std::size_t first, std::int64_t count) {
      const std::size_t row = first * ring_.rows;
      add(prefix + "observations", ring_.observations + row * ring_.observation_size, count, ring_.observation_size);
      add(prefix + "active", ring_.active + row, count, 1);
      if (ring_.masks != nullptr)
        add(prefix + "masks", ring_.masks + row * ring_.heads.total, count, ring_.heads.total);
    };
    const std::int64_t filled = std::min<std::int64_t>(steps, frames.steps);
    add_frames("", 0, filled + 1);
    add_frames("final_", frames.steps + 1,
               std::min<std::int64_t>(kernels::divide_up(steps, frames.time_limit), frames.finals));
    ring_.heads.count > 0 ? add("actions", ring_.actions, filled, ring_.action_size)
                          : add("actions", reinterpret_cast<float*>(ring_.actions), filled, ring_.action_size);
    add("rewards", ring_.rewards, filled, 1);
    add("outcomes", ring_.outcomes, filled, 1);
  }

 private:
  kernels::Experience ring_;
  kernels::Buffer<float> observations_, rewards_;
  kernels::Buffer<int> actions_;
  kernels::Buffer<std::uint8_t> active_, masks_, outcomes_;
};

}  // namespace shoal::engine
