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
  int steps, envs, agents;
  const float* rewards;                      // [step][env][agent]
  const std::uint8_t* terminated;            // [step][env]
  const std::uint8_t* truncated;             // [step][env]
  RunningEpisode* running;                   // [env][agent]
  const int* has_bad_observation = nullptr;  // a flag that travels with the sums, so that every rank learns of it

  SHOAL_FN EpisodeSums operator()(int row) const {
    const int env = row / agents;
    EpisodeSums sums{};
    RunningEpisode episode = running[row];
    for (int step = 0; step < steps; ++step) {
      episode = {episode.reward + rewards[step * envs * agents + row], episode.steps + 1};
      if ((terminated[step * envs + env] | truncated[step * envs + env]) != 0) {
        sums = {sums.count + 1, sums.reward + episode.reward, sums.steps + episode.steps, 0};
        episode = {};
      }
    }
    running[row] = episode;
    if (row == 0 && has_bad_observation != nullptr) sums.bad_observations = *has_bad_observation;
    return sums;
  }
};

template <class D>
void sum_episodes(Backend backend, const SumEpisodes& scan, EpisodeSums* sums);

}  // namespace shoal::kernels
