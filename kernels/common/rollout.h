// One policy's share of a rollout, and the scans over time that summarise it.
#pragma once

#include "common/prelude.h"

namespace shoal::kernels {

/// What the loss needs of a sample besides its observation, in one aligned load.
struct alignas(16) Sample {
  float log_prob;
  float advantage;
  float value_target;
  int first_action;  // any further values of the action are read from the rollout
};

/// A record for each sample: its `Sample`, then whatever its network keeps beside it. Minibatches read samples in a
/// random order, so what lies together costs one trip to memory.
struct Records {
  Sample* first;
  int size = 1;  // in Samples

  SHOAL_FN Sample& operator[](std::size_t sample) const { return first[sample * size]; }
};

/// An episode in progress, for one row.
struct RunningEpisode {
  double reward, steps;
};

/// Observations come in frames: one before each step, one after the last, then the final observations of truncated
/// episodes. An environment's truncations lie at least `time_limit` steps apart, so those need only a frame for each
/// `time_limit` steps.
struct RolloutFrames {
  int steps;
  int time_limit;

  SHOAL_FN int final_frame(int step) const { return steps + 1 + step / time_limit; }
  SHOAL_FN int count() const { return final_frame(steps - 1) + 1; }
};

/// A row is one agent of one environment, and a sample one row at one step: sample = step * rows + row.
struct RolloutView {
  RolloutFrames frames;
  int rows;
  int agents;  // rows per environment
  int observation_size;
  const float* observations;       // [frame][row][observation_size]
  const std::uint8_t* active;      // [frame][row]
  const std::uint8_t* masks;       // [frame][row][heads.total], or null
  const int* actions;              // [step][row][action_size]: choices, or the bits of floats
  const float* rewards;            // [step][row]
  const std::uint8_t* outcomes;    // [step][row]
  const std::uint8_t* terminated;  // [step][env]
  const std::uint8_t* truncated;   // [step][env]
  const float* log_probs;          // [step][row]
  RunningEpisode* running;         // [row]
  float* values;                   // [frame][row]
  Records records;                 // [step][row]
  int action_size = 1;
  const float* states = nullptr;  // [frame][env][state_size], for a central critic
  float* memory = nullptr;        // [net][row][gru_size], carried from rollout to rollout
  float* first_memory = nullptr;  // the same, as it was before step 0

  SHOAL_FN int sample_count() const { return frames.steps * rows; }
  SHOAL_FN int observation_count() const { return frames.count() * rows; }
  SHOAL_FN int action(std::size_t sample, int index) const { return actions[sample * action_size + index]; }
};

/// Sums hold nothing but doubles, so that blocks, shards and ranks can add them element by element.
template <class Sums>
inline constexpr int kTerms = sizeof(Sums) / sizeof(double);

template <class Sums>
SHOAL_FN Sums add_sums(Sums a, const Sums& b) {
  struct Terms {
    double values[kTerms<Sums>];
  };
  auto total = detail::bit_cast<Terms>(a);
  const auto more = detail::bit_cast<Terms>(b);
  SHOAL_UNROLL
  for (int i = 0; i < kTerms<Sums>; ++i) total.values[i] += more.values[i];
  return detail::bit_cast<Sums>(total);
}

/// Over the episodes that ended in a rollout, once for each of the policy's agents.
struct EpisodeSums {
  double count, reward, steps;
  double bad_observations;  // above 0 where any shard has met one
};

struct SumEpisodes {
  using Sums = EpisodeSums;
  RolloutView rollout;
  const int* has_bad_observation = nullptr;  // a flag that travels with the sums, so that every rank learns of it

  SHOAL_FN EpisodeSums operator()(int row) const {
    const int envs = rollout.rows / rollout.agents;
    const int env = row / rollout.agents;
    EpisodeSums sums{};
    RunningEpisode episode = rollout.running[row];
    for (int step = 0; step < rollout.frames.steps; ++step) {
      episode = {episode.reward + rollout.rewards[step * rollout.rows + row], episode.steps + 1};
      if ((rollout.terminated[step * envs + env] | rollout.truncated[step * envs + env]) != 0) {
        sums = {sums.count + 1, sums.reward + episode.reward, sums.steps + episode.steps, 0};
        episode = {};
      }
    }
    rollout.running[row] = episode;
    if (row == 0 && has_bad_observation != nullptr) sums.bad_observations = *has_bad_observation;
    return sums;
  }
};

/// Over the live samples.
struct AdvantageSums {
  double count, advantage, advantage_squares, target, target_squares;

  /// In double precision, since the squares of returns far from 0 would swamp their variance in single.
  SHOAL_FN void add(double one_advantage, double one_target) {
    *this = add_sums(*this, {1, one_advantage, one_advantage * one_advantage, one_target, one_target * one_target});
  }

  SHOAL_FN double variance(double sum, double squares) const {
    return count > 0 ? shoal::max(squares / count - (sum / count) * (sum / count), 0.0) : 0;
  }
};

/// The units of a critic's output.
struct ValueScale {
  float mean = 0;
  float spread = 1;

  SHOAL_FN float value_of(float output) const { return mean + spread * output; }
};

/// Generalised advantage estimation (Schulman et al., 2016), which fills in the live samples.
struct EstimateAdvantages {
  using Sums = AdvantageSums;
  RolloutView rollout;
  float gamma, lambda;
  const ValueScale* value_scale = nullptr;
  bool bootstraps = true;  // where the time limit ends an episode

  SHOAL_FN AdvantageSums operator()(int row) const {
    AdvantageSums sums{};
    float advantage = 0;
    const ValueScale scale = value_scale != nullptr ? *value_scale : ValueScale{};
    const auto value_in = [&](int frame) { return scale.value_of(rollout.values[frame * rollout.rows + row]); };
    float next_value = value_in(rollout.frames.steps);
    for (int step = rollout.frames.steps - 1; step >= 0; --step) {
      const int sample = step * rollout.rows + row;
      if (rollout.active[sample] == 0) continue;  // the live step before it ended in kTerminated
      const int outcome = rollout.outcomes[sample];
      if (outcome != 0) {
        advantage = 0;
        next_value = outcome == detail::kTruncated && bootstraps ? value_in(rollout.frames.final_frame(step)) : 0;
      }
      const float value = value_in(step);
      advantage = rollout.rewards[sample] + gamma * next_value - value + gamma * lambda * advantage;
      next_value = value;
      const float target = value + advantage;
      rollout.records[sample] = {rollout.log_probs[sample], advantage, target, rollout.action(sample, 0)};
      sums.add(advantage, target);
    }
    return sums;
  }
};

}  // namespace shoal::kernels
