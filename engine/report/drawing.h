// Shapes, and where they fall in a picture.
#pragma once

#include <shoal/canvas.h>

namespace shoal::engine {

inline constexpr Colour kBackground{13, 22, 41};
inline constexpr float kCharacterWidth = 0.6f;  // of a text's height

/// As 0xRRGGBB.
constexpr std::uint32_t rgb_of(Colour colour) { return colour.red << 16 | colour.green << 8 | colour.blue; }

/// With the same hue and saturation.
Colour with_lightness_inverted(Colour colour);

/// Of UTF-8 text, in its heights, if every character is as wide as a Latin one.
float width_of(const std::string& text);

struct Shape {
  enum class Kind { kCircle, kLine, kPolygon, kText };  // page/picture.js knows this order

  static Shape circle(Vec2 centre, float radius, Colour colour) { return {Kind::kCircle, colour, radius, {centre}}; }
  static Shape line(Vec2 from, Vec2 to, float width, Colour colour) { return {Kind::kLine, colour, width, {from, to}}; }
  static Shape polygon(std::vector<Vec2> corners, Colour colour) {
    return {Kind::kPolygon, colour, 0, std::move(corners)};
  }
  static Shape label(Vec2 centre, float height, std::string text, Colour colour) {
    return {Kind::kText, colour, height, {centre}, std::move(text)};
  }
  /// A label that begins at `left`.
  static Shape label_from(Vec2 left, float height, const std::string& text, Colour colour) {
    return label(left + Vec2{width_of(text) * height / 2, 0}, height, text, colour);
  }

  bool is_drawable() const;
  /// About how many numbers it takes to keep.
  std::int64_t values() const { return 3 + 2 * std::ssize(points) + std::ssize(text); }

  Kind kind;
  Colour colour;
  float size;  // a circle's radius, a line's width or a text's height
  std::vector<Vec2> points;
  std::string text = {};
};

using Drawing = std::vector<Shape>;

/// An upright rectangle that grows, from nothing.
struct Box {
  bool is_empty() const { return low.x > high.x; }
  Vec2 size() const { return high - low; }
  void take_in(Vec2 point);
  void take_in(const Shape& shape);
  /// With a margin of that share of its longer side.
  Box widened(float share) const;
  /// Never empty, and at most four times as long as it is broad.
  Box presentable() const;
  /// Its proportions, in whole numbers.
  Vec2 scaled_to(int longer_side) const;

  Vec2 low{kInfinity, kInfinity}, high{-kInfinity, -kInfinity};
};

/// Centres a view in a picture, whose y points down from its top left corner.
class Lens {
 public:
  Lens(const Box& view, Vec2 picture_size);

  Vec2 project(Vec2 point) const;
  /// Every value of the result is small enough to round to an `int`.
  Shape project(Shape shape) const;

 private:
  Vec2 view_centre_, picture_centre_;
  float scale_;
  float reach_;  // the greatest size, and the greatest offset from the centre along an axis, in pixels
};

}  // namespace shoal::engine
