#include "engine/train/ratings.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace shoal::engine {
namespace {

constexpr double kScale = 400;
constexpr double kWidest = 20 * kScale;  // no count of games sets two players further apart

/// The wins that the games show beyond those that `rating` predicts. It is 0 at the likeliest rating.
double surplus(double rating, std::span<const Tally> games, std::span<const double> ratings) {
  double total = 0;
  for (std::size_t other = 0; other < games.size(); ++other) {
    const double expected = 1 / (1 + std::pow(10, (ratings[other] - rating) / kScale));
    total += games[other].wins() + 0.5 - (games[other].games + 1) * expected;
  }
  return total;
}

}  // namespace

double rating_against(std::span<const Tally> games, std::span<const double> ratings) {
  double low = std::ranges::min(ratings) - kWidest, high = std::ranges::max(ratings) + kWidest;
  for (int halvings = 0; halvings < 50; ++halvings) {
    const double middle = std::midpoint(low, high);
    (surplus(middle, games, ratings) > 0 ? low : high) = middle;
  }
  return std::midpoint(low, high);
}

std::vector<double> bradley_terry(const std::vector<std::vector<Tally>>& games) {
  // Zermelo's iteration, as Hunter (2004) gives it. It moves all players at once, so their order plays no part.
  constexpr int kMostRounds = 1'000'000;
  const std::size_t players = games.size();
  std::vector<double> strengths(players, 1), next(players);
  for (int round = 0; round < kMostRounds; ++round) {
    double change = 0;
    for (std::size_t player = 0; player < players; ++player) {
      double wins = 0, exposure = 0;
      for (std::size_t other = 0; other < players; ++other) {
        if (other == player) continue;
        wins += games[player][other].wins() + 0.5;
        exposure += (games[player][other].games + 1) / (strengths[player] + strengths[other]);
      }
      next[player] = wins / exposure;
      change = std::max(change, std::abs(next[player] / strengths[player] - 1));
    }
    strengths.swap(next);
    if (change < 1e-12) break;
  }
  std::vector<double> ratings(players);
  std::ranges::transform(strengths, ratings.begin(), [](double strength) { return kScale * std::log10(strength); });
  const double mean = std::accumulate(ratings.begin(), ratings.end(), 0.0) / static_cast<double>(players);
  for (double& rating : ratings) rating -= mean;
  return ratings;
}

}  // namespace shoal::engine
