#include "engine/report/statistics.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <random>

namespace shoal::engine {
namespace {

/// Unlike the standard distributions, its raw output is the same with every library.
using Random = std::mt19937_64;

Scores resampled(const Scores& scores, Random& random) {
  Scores drawn = scores;
  for (std::size_t task = 0; task < scores.size(); ++task) {
    for (double& score : drawn[task]) score = scores[task][random() % scores[task].size()];
  }
  return drawn;
}

std::array<double, 2> percentile_interval(int resamples, const std::function<double(Random&)>& draw) {
  Random random;  // NOLINT(bugprone-random-generator-seed): a report must repeat
  std::vector<double> values(resamples);
  std::ranges::generate(values, [&] { return draw(random); });
  std::ranges::sort(values);
  const auto tail = static_cast<std::size_t>(0.025 * resamples);
  return {values[tail], values[values.size() - 1 - tail]};
}

double trimmed_mean(const Scores& scores) {
  std::vector<double> all;
  for (const std::vector<double>& runs : scores) all.insert(all.end(), runs.begin(), runs.end());
  std::ranges::sort(all);
  const std::ptrdiff_t cut = std::ssize(all) / 4;
  return std::accumulate(all.begin() + cut, all.end() - cut, 0.0) / static_cast<double>(std::ssize(all) - 2 * cut);
}

double share_of_wins(const Scores& ours, Scores theirs) {
  double sum = 0;
  for (std::size_t task = 0; task < ours.size(); ++task) {
    std::ranges::sort(theirs[task]);
    double wins = 0;
    for (const double score : ours[task]) {
      const auto [first_tie, last_tie] = std::equal_range(theirs[task].begin(), theirs[task].end(), score);
      wins += static_cast<double>(first_tie - theirs[task].begin()) + 0.5 * static_cast<double>(last_tie - first_tie);
    }
    sum += wins / static_cast<double>(ours[task].size() * theirs[task].size());
  }
  return sum / static_cast<double>(ours.size());
}

}  // namespace

Estimate interquartile_mean(const Scores& scores, int resamples) {
  return {trimmed_mean(scores),
          percentile_interval(resamples, [&](Random& random) { return trimmed_mean(resampled(scores, random)); })};
}

Estimate probability_of_improvement(const Scores& ours, const Scores& theirs) {
  constexpr int kResamples = 2000;
  const auto draw = [&](Random& random) {
    const Scores drawn = resampled(ours, random);
    return share_of_wins(drawn, resampled(theirs, random));
  };
  return {share_of_wins(ours, theirs), percentile_interval(kResamples, draw)};
}

}  // namespace shoal::engine
