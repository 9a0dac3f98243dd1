#pragma once

#include "show/drawing.h"

namespace shoal::show {

/// Pixels that shapes are painted on, with smooth edges.
class Image {
 public:
  Image(int width, int height, Colour background);

  /// The shape is in pixels. However small, a circle or a line stays visible.
  void paint(const Shape& shape);

  /// [y][x], as 0xRRGGBB.
  const std::vector<std::uint32_t>& pixels() const { return pixels_; }

 private:
  /// All within `radius` of a segment.
  void paint_capsule(Vec2 from, Vec2 to, float radius, Colour colour);
  void paint_polygon(const std::vector<Vec2>& corners, Colour colour);
  void blend(int x, int y, Colour colour, float coverage);

  int width_, height_;
  std::vector<std::uint32_t> pixels_;
};

/// `colour` over a pixel, at its opacity.
std::uint32_t over(std::uint32_t pixel, Colour colour);

}  // namespace shoal::show
