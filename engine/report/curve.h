#pragma once

#include <vector>

namespace shoal::engine {

/// A metric against env steps.
struct Curve {
  struct Point {
    double x, y;
  };

  /// Ignores a point that is not finite, or does not lie beyond the last.
  void add(double x, double y);
  /// Interpolated, for an `x` within the curve.
  double at(double x) const;
  /// The mean of the points in its last tenth.
  double final_value() const;

  std::vector<Point> points;
};

/// Several runs' curves of one metric.
struct BandPoint {
  double x, mean, low, high;
  int runs;  // that reach this far
};

/// At the points of the curve that goes furthest. No curve is empty.
std::vector<BandPoint> band_of(const std::vector<const Curve*>& curves);

}  // namespace shoal::engine
