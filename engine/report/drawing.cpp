#include "engine/report/drawing.h"

#include <algorithm>
#include <cmath>

namespace shoal::engine {
namespace {

constexpr float kLargestValue = 1e18f;  // whose square is still finite
constexpr float kFarOutside = 128;      // in sides of the picture; Cairo misdraws edges a million pixels long

bool is_tame(float value) { return std::abs(value) < kLargestValue; }
bool is_tame(Vec2 point) { return is_tame(point.x) && is_tame(point.y); }

}  // namespace

Colour with_lightness_inverted(Colour colour) {
  const auto [darkest, lightest] = std::minmax({colour.red, colour.green, colour.blue});
  for (std::uint8_t* channel : {&colour.red, &colour.green, &colour.blue}) *channel += 255 - darkest - lightest;
  return colour;
}

float width_of(const std::string& text) {
  const auto starts_character = [](char byte) { return (byte & 0xc0) != 0x80; };
  return kCharacterWidth * static_cast<float>(std::ranges::count_if(text, starts_character));
}

bool Shape::is_drawable() const {
  return is_tame(size) && size >= 0 && !points.empty() &&
         std::ranges::all_of(points, [](Vec2 point) { return is_tame(point); });
}

void Box::take_in(Vec2 point) {
  if (!is_tame(point)) return;
  low = {std::min(low.x, point.x), std::min(low.y, point.y)};
  high = {std::max(high.x, point.x), std::max(high.y, point.y)};
}

void Box::take_in(const Shape& shape) {
  const float radius = shape.kind == Shape::Kind::kCircle ? shape.size : shape.size / 2;
  const Vec2 reach{shape.kind == Shape::Kind::kText ? radius * width_of(shape.text) : radius, radius};
  for (const Vec2 point : shape.points) {
    take_in(point - reach);
    take_in(point + reach);
  }
}

Box Box::widened(float share) const {
  if (is_empty()) return *this;
  const float margin = share * std::max(size().x, size().y);
  return {low - Vec2{margin, margin}, high + Vec2{margin, margin}};
}

Box Box::presentable() const {
  if (is_empty()) return {{-1, -1}, {1, 1}};
  const Vec2 centre = (low + high) * 0.5f;
  float longer = std::max(size().x, size().y);
  if (longer < 1 / kLargestValue) longer = 8;
  const float least = std::max(longer / 4, 1e-5f * length(centre));  // any less is lost in rounding
  const Vec2 half = Vec2{std::max(size().x, least), std::max(size().y, least)} * 0.5f;
  return {centre - half, centre + half};
}

Vec2 Box::scaled_to(int longer_side) const {
  const Vec2 scaled = size() * (to_float(longer_side) / std::max(size().x, size().y));
  return {std::round(scaled.x), std::round(scaled.y)};
}

Lens::Lens(const Box& view, Vec2 picture_size)
    : view_centre_((view.low + view.high) * 0.5f),
      picture_centre_(picture_size * 0.5f),
      scale_(std::min(picture_size.x / view.size().x, picture_size.y / view.size().y)),
      reach_(kFarOutside * std::max(picture_size.x, picture_size.y)) {}

Vec2 Lens::project(Vec2 point) const {
  const Vec2 offset = (point - view_centre_) * scale_;
  return picture_centre_ + Vec2{std::clamp(offset.x, -reach_, reach_), std::clamp(-offset.y, -reach_, reach_)};
}

Shape Lens::project(Shape shape) const {
  shape.size = std::min(shape.size * scale_, reach_);
  for (Vec2& point : shape.points) point = project(point);
  return shape;
}

}  // namespace shoal::engine
