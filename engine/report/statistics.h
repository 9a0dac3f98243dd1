// The statistics of "Deep Reinforcement Learning at the Edge of the Statistical Precipice" (Agarwal et al., 2021).
#pragma once

#include <array>
#include <vector>

namespace shoal::engine {

/// [task][run]. There is a task, and each has a run.
using Scores = std::vector<std::vector<double>>;

/// With a 95% percentile interval, from resampling each task's runs. The draws are the same in every call.
struct Estimate {
  double value;
  std::array<double, 2> interval;
};

/// The mean of all runs but the lowest and the highest quarter, each rounded down to whole runs.
Estimate interquartile_mean(const Scores& scores, int resamples = 10'000);

/// The mean over tasks of the share of pairs of runs in which `ours` is higher. A tie counts half.
Estimate probability_of_improvement(const Scores& ours, const Scores& theirs);

}  // namespace shoal::engine
