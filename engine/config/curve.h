#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace shoal::config {

/// A value that follows straight lines between points, and is constant outside them.
struct Curve {
  struct Point {
    std::int64_t env_steps;
    double value;
  };

  float at(std::int64_t env_steps) const {
    const auto after = std::find_if(points.begin(), points.end(), [&](Point p) { return p.env_steps > env_steps; });
    if (after == points.begin()) return static_cast<float>(after->value);
    const Point before = *(after - 1);
    if (after == points.end()) return static_cast<float>(before.value);
    const double share =
        static_cast<double>(env_steps - before.env_steps) / static_cast<double>(after->env_steps - before.env_steps);
    return static_cast<float>(before.value + share * (after->value - before.value));
  }

  std::vector<Point> points;  // at least one, ascending
};

}  // namespace shoal::config
