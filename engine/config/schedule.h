#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <vector>

namespace shoal::engine {

/// A piecewise-linear function of env steps, constant before its first point and after its last. Where several points
/// share a time, the last of them holds from then on.
struct Schedule {
  struct Point {
    std::int64_t time(std::int64_t budget) const {
      return percent ? std::llround(*percent / 100 * static_cast<double>(budget)) : env_steps;
    }

    std::int64_t env_steps;
    double value;
    std::optional<double> percent = {};  // of the budget, in place of `env_steps`
  };

  float at(std::int64_t env_steps, std::int64_t budget) const {
    const auto after = std::ranges::find_if(points, [&](const Point& p) { return p.time(budget) > env_steps; });
    if (after == points.begin()) return static_cast<float>(after->value);
    const Point before = *(after - 1);
    if (after == points.end()) return static_cast<float>(before.value);
    const double share = static_cast<double>(env_steps - before.time(budget)) /
                         static_cast<double>(after->time(budget) - before.time(budget));
    return static_cast<float>(before.value + share * (after->value - before.value));
  }

  std::vector<Point> points;  // at least one, ascending
};

}  // namespace shoal::engine
