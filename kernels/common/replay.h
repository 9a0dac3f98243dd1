// One shard's replay buffer, and the noise that explores to fill it.
#pragma once

#include "common/acting.h"
#include "common/rollout.h"

namespace shoal::kernels {

/// For the iteration under way, in device memory.
struct ReplaySchedule {
  std::int64_t steps_before;  // of each environment
  std::uint32_t draws_before;
  float noise_std;
  bool warming_up;  // acts at random, and draws no sample
};

/// Adds noise to a deterministic actor's actions: an Ornstein-Uhlenbeck process, which a `theta` of 1 makes Gaussian.
struct Explore {
  ActBatch batch;
  const ReplaySchedule* schedule;
  float theta;
  float* noise;  // [row][action_size], in units where the bounds are -1 and 1

  SHOAL_FN void operator()(int row) const {
    auto random = batch.noise.stream(row / batch.agents, row % batch.agents);
    const float kept = batch.ended[row] != 0 ? 0 : 1 - theta;
    for (int i = 0; i < batch.action_size; ++i) {
      if (schedule->warming_up) {
        batch.set_uniform(row, i, 0, random.uniform());
        continue;
      }
      float& offset = noise[static_cast<std::size_t>(row) * batch.action_size + i];
      offset = kept * offset + schedule->noise_std * random.normal();
      float& action = batch.action<float>(row, i);
      action = batch.bounds.action_of(batch.bounds.unit_of(action) + offset);
    }
  }
};

/// A ring of the latest `slots` steps of every row. Entry = slot * rows + row.
struct ReplayView {
  int slots, rows;
  float* observations;       // [entry][observation_size], as observed
  float* next_observations;  // the same; at a truncation, the episode's last
  float* actions;            // [entry][action_size], in units where the bounds are -1 and 1
  float* rewards;            // [entry]
  std::uint8_t* outcomes;    // [entry]
  std::uint8_t* active;      // [entry]

  SHOAL_FN int entry(std::int64_t step, int row) const { return static_cast<int>(step % slots) * rows + row; }
};

/// Copies one sample of a rollout into the ring.
struct Remember {
  RolloutView rollout;
  ReplayView replay;
  Bounds bounds;
  const ReplaySchedule* schedule;

  SHOAL_FN void operator()(int sample) const {
    const int step = sample / rollout.rows;
    const int row = sample % rollout.rows;
    const std::size_t entry = replay.entry(schedule->steps_before + step, row);
    const bool truncated = rollout.outcomes[sample] == detail::kTruncated;
    const std::size_t next = (truncated ? rollout.frames.final_frame(step) : step + 1) * rollout.rows + row;
    const std::size_t size = rollout.observation_size;
    for (std::size_t i = 0; i < size; ++i) {
      replay.observations[entry * size + i] = rollout.observations[sample * size + i];
      replay.next_observations[entry * size + i] = rollout.observations[next * size + i];
    }
    const std::size_t values = rollout.action_size;
    for (std::size_t i = 0; i < values; ++i) {
      replay.actions[entry * values + i] =
          bounds.unit_of(detail::bit_cast<float>(rollout.actions[sample * values + i]));
    }
    replay.rewards[entry] = rollout.rewards[sample];
    replay.outcomes[entry] = rollout.outcomes[sample];
    replay.active[entry] = rollout.active[sample];
  }
};

/// Its value is `reward` + `discount` * the value of the next observation of `last`.
struct Transition {
  int first = -1, last = -1;  // entries; -1 for a draw that counts for nothing
  float reward = 0, discount = 0;
};

/// One update's uniform draws from the ring, once the iteration's rollout is in it.
struct ReplayBatch {
  ReplayView replay;
  const ReplaySchedule* schedule;
  std::uint64_t seed;
  int first_env, first_group;
  int rollout_steps;
  int update;  // within the iteration
  int n_step;
  float gamma;
  float smoothing_std, smoothing_clip;  // of the noise on the target's action

  SHOAL_FN RandomStream<int> stream(Purpose purpose, int index) const {
    return {seed, purpose, first_group, first_env, index, static_cast<int>(schedule->draws_before + update)};
  }

  /// It spans `n_step` steps, or fewer where the agent's episode or the data ends first.
  SHOAL_FN Transition draw(int index) const {
    RandomStream<int> random = stream(Purpose::kReplay, index);
    const auto below = [&](std::uint64_t count) {
      return static_cast<int>(static_cast<std::uint32_t>(random.bits()) * count >> 32);
    };
    const std::int64_t end = schedule->steps_before + rollout_steps;
    const std::int64_t start = end - 1 - below(shoal::min(end, replay.slots));
    const int row = below(replay.rows);
    Transition drawn{replay.entry(start, row), -1, 0, 1};
    if (schedule->warming_up || replay.active[drawn.first] == 0) return {};
    for (std::int64_t step = start; step < shoal::min(start + n_step, end); ++step) {
      drawn.last = replay.entry(step, row);
      drawn.reward += drawn.discount * replay.rewards[drawn.last];
      drawn.discount *= replay.outcomes[drawn.last] == detail::kTerminated ? 0 : gamma;
      if (replay.outcomes[drawn.last] != 0) break;
    }
    return drawn;
  }
};

}  // namespace shoal::kernels
