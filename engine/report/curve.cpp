#include "engine/report/curve.h"

#include <algorithm>
#include <cmath>

namespace shoal::engine {

void Curve::add(double x, double y) {
  if (std::isfinite(x) && std::isfinite(y) && (points.empty() || x > points.back().x)) points.push_back({x, y});
}

double Curve::at(double x) const {
  const auto after = std::ranges::lower_bound(points, x, {}, &Point::x);
  if (after->x == x) return after->y;
  const Point& before = after[-1];
  return std::lerp(before.y, after->y, (x - before.x) / (after->x - before.x));
}

double Curve::final_value() const {
  const auto first = std::min(std::ranges::upper_bound(points, 0.9 * points.back().x, {}, &Point::x), points.end() - 1);
  double sum = 0;
  std::for_each(first, points.end(), [&](const Point& point) { sum += point.y; });
  return sum / static_cast<double>(points.end() - first);
}

std::vector<BandPoint> band_of(const std::vector<const Curve*>& curves) {
  const Curve& longest = *std::ranges::max(curves, {}, [](const Curve* curve) { return curve->points.back().x; });
  // Thinning moves a curve's ends a little, which should not drop it from the first or the last point.
  const double slack = std::abs(longest.points.back().x) / 200;
  std::vector<BandPoint> band;
  for (const auto [x, y] : longest.points) {
    BandPoint& point = band.emplace_back(BandPoint{x, 0, y, y, 0});
    for (const Curve* curve : curves) {
      const double nearest = std::clamp(x, curve->points.front().x, curve->points.back().x);
      if (std::abs(nearest - x) > slack) continue;
      const double value = curve->at(nearest);
      point.mean += (value - point.mean) / ++point.runs;
      point.low = std::min(point.low, value);
      point.high = std::max(point.high, value);
    }
  }
  return band;
}

}  // namespace shoal::engine
