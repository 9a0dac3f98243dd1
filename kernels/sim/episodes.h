#pragma once

#include "kernels/device/backend.h"

namespace shoal::kernels {

/// An episode in progress, for one row.
struct RunningEpisode {
  double reward, steps;
};

/// Totals over the episodes that ended in a rollout. Each agent's episode counts once.
struct EpisodeSums {
  double count, reward, steps;
  double bad_observations;  // above 0 if any shard has seen an observation that is not finite
};

/// Scans one row of a rollout, and totals the episodes that end in it.
struct SumEpisodes {
  int steps = 0, envs = 0, agents = 0;
  const float* rewards = nullptr;            // [step][env][agent]
  const std::uint8_t* terminated = nullptr;  // [step][env]
  const std::uint8_t* truncated = nullptr;   // [step][env]
  RunningEpisode* running = nullptr;         // [env][agent]
  const int* has_bad_observation = nullptr;  // a flag that travels with the sums, so that every rank learns of it
  // [step][env][agent], in a league: 0 for an opponent's rows, and enough for the rest to stand for all agents.
  const std::uint8_t* weights = nullptr;

  SHOAL_FN EpisodeSums operator()(int row) const {
    const int env = row / agents;
    EpisodeSums sums{};
    RunningEpisode episode = running[row];
    for (int step = 0; step < steps; ++step) {
      episode = {episode.reward + rewards[step * envs * agents + row], episode.steps + 1};
      if ((terminated[step * envs + env] | truncated[step * envs + env]) != 0) {
        const double weight = weights != nullptr ? weights[step * envs * agents + row] : 1;
        sums = {sums.count + weight, sums.reward + weight * episode.reward, sums.steps + weight * episode.steps, 0};
        episode = {};
      }
    }
    running[row] = episode;
    if (row == 0 && has_bad_observation != nullptr) sums.bad_observations = *has_bad_observation;
    return sums;
  }
};

/// One pass of a sum over each row of a matrix: `parts` sums of a row's values, each of every `parts`th one.
template <class Rows>
struct FoldRows {
  Rows rows;
  int length, parts;
  double* sums;  // [row][part]
  int count;     // of those sums

  SHOAL_FN void operator()(int index) const {
    double sum = 0;
    for (int column = index % parts; column < length; column += parts) sum += rows(index / parts, length, column);
    sums[index] = sum;
  }
};

/// Row 0 is 1 for each episode that ends in a rollout, and the later rows are its metrics.
struct EndedEpisodes {
  const std::uint8_t *terminated, *truncated;  // [step][env]
  const float* metrics;                        // [metric][step][env]

  SHOAL_FN float operator()(std::size_t row, int length, int column) const {
    if (row > 0) return metrics[(row - 1) * length + column];
    return (terminated[column] | truncated[column]) != 0 ? 1.f : 0.f;
  }
};

struct PartialSums {
  const double* sums;

  SHOAL_FN double operator()(std::size_t row, int length, int column) const { return sums[row * length + column]; }
};

template <class D>
void sum_episodes(Backend backend, const SumEpisodes& scan, EpisodeSums* sums);

}  // namespace shoal::kernels
