#include "show/image.h"

#include <algorithm>
#include <cmath>

#include "show/lettering.h"

namespace shoal::show {
namespace {

constexpr int kScansPerRow = 4;

/// The pixels [begin, end) along one axis that an interval touches.
struct Extent {
  Extent(float low, float high, int size)
      : begin(to_int(std::clamp(low, 0.f, to_float(size)))),
        end(to_int(std::clamp(std::ceil(high), 0.f, to_float(size)))) {}

  int begin, end;
};

/// Where a polygon's outline crosses the height `y`, from left to right.
std::vector<float> crossings_at(const std::vector<Vec2>& corners, float y) {
  std::vector<float> crossings;
  for (Vec2 from = corners.back(); const Vec2 to : corners) {
    if ((from.y <= y) != (to.y <= y)) crossings.push_back(from.x + (to.x - from.x) * ((y - from.y) / (to.y - from.y)));
    from = to;
  }
  std::ranges::sort(crossings);
  return crossings;
}

}  // namespace

std::uint32_t over(std::uint32_t pixel, Colour colour) {
  const auto channel = [&](int shift, std::uint32_t above) {
    return ((pixel >> shift & 255) * (255 - colour.opacity) + above * colour.opacity + 127) / 255 << shift;
  };
  return channel(16, colour.red) | channel(8, colour.green) | channel(0, colour.blue);
}

Image::Image(int width, int height, Colour background)
    : width_(width), height_(height), pixels_(static_cast<std::size_t>(width) * height, rgb_of(background)) {}

void Image::paint(const Shape& shape) {
  const std::vector<Vec2>& points = shape.points;
  switch (shape.kind) {
    case Shape::Kind::kCircle:
      return paint_capsule(points[0], points[0], std::max(shape.size, 1.f), shape.colour);
    case Shape::Kind::kLine:
      return paint_capsule(points[0], points[1], std::max(shape.size, 1.f) / 2, shape.colour);
    case Shape::Kind::kPolygon:
      return paint_polygon(points, shape.colour);
    case Shape::Kind::kText:
      for (const Shape& stroke : strokes_of(shape)) {
        paint_capsule(stroke.points[0], stroke.points[1], stroke.size / 2, stroke.colour);
      }
  }
}

void Image::paint_capsule(Vec2 from, Vec2 to, float radius, Colour colour) {
  const float reach = radius + 0.5f;
  const Extent columns(std::min(from.x, to.x) - reach, std::max(from.x, to.x) + reach, width_);
  const Extent rows(std::min(from.y, to.y) - reach, std::max(from.y, to.y) + reach, height_);
  const Vec2 along = to - from;
  const float per_squared_length = 1 / std::max(dot(along, along), 1e-12f);
  for (int y = rows.begin; y < rows.end; ++y) {
    for (int x = columns.begin; x < columns.end; ++x) {
      const Vec2 offset = Vec2{to_float(x) + 0.5f, to_float(y) + 0.5f} - from;
      const float nearest = std::clamp(dot(offset, along) * per_squared_length, 0.f, 1.f);
      blend(x, y, colour, reach - length(offset - along * nearest));
    }
  }
}

/// By the even-odd rule, with each row's coverage exact along a few scans of it.
void Image::paint_polygon(const std::vector<Vec2>& corners, Colour colour) {
  Box box;
  for (const Vec2 corner : corners) box.take_in(corner);
  const Extent columns(box.low.x, box.high.x, width_);
  const Extent rows(box.low.y, box.high.y, height_);
  std::vector<float> changes(width_ + 2);  // of the coverage, from one pixel to the next
  const auto add_edge = [&](float at, float change) {
    const float x = std::clamp(at, to_float(columns.begin), to_float(columns.end));
    const float into_pixel = x - to_float(to_int(x));
    changes[to_int(x)] += change * (1 - into_pixel);
    changes[to_int(x) + 1] += change * into_pixel;
  };
  for (int y = rows.begin; y < rows.end; ++y) {
    std::fill(changes.begin() + columns.begin, changes.begin() + columns.end, 0.f);
    for (int scan = 0; scan < kScansPerRow; ++scan) {
      float change = 1.f / kScansPerRow;
      for (const float x : crossings_at(corners, to_float(y) + (to_float(scan) + 0.5f) / kScansPerRow)) {
        add_edge(x, change);
        change = -change;
      }
    }
    float coverage = 0;
    for (int x = columns.begin; x < columns.end; ++x) blend(x, y, colour, coverage += changes[x]);
  }
}

void Image::blend(int x, int y, Colour colour, float coverage) {
  if (coverage <= 0) return;
  std::uint32_t& pixel = pixels_[static_cast<std::size_t>(y) * width_ + x];
  pixel = over(pixel, coverage > 0.999f ? colour : colour.faded(coverage));
}

}  // namespace shoal::show
