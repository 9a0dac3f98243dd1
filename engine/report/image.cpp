#include "engine/report/image.h"

#include <cairo/cairo.h>

#include <algorithm>
#include <array>
#include <memory>
#include <numbers>
#include <stdexcept>

namespace shoal::engine {
namespace {

void paint_text(cairo_t* context, const Shape& shape, int image_width) {
  constexpr double kFontSize = 1.15, kBaseline = 0.33;  // in heights of the text, to match page/picture.js
  std::string characters = shape.text;
  std::erase_if(characters, [](char byte) { return (byte & 0xc0) == 0x80; });  // the later bytes of UTF-8's characters
  const double advance = kCharacterWidth * shape.size;
  double left = shape.points[0].x - advance * static_cast<double>(characters.size()) / 2;
  cairo_set_font_size(context, kFontSize * std::clamp(shape.size, 1.f, 1e4f));  // Cairo fails at 0, and at 2^15.
  for (const char character : characters) {
    if (left + advance > 0 && left < image_width) {  // A long text could run beyond Cairo's coordinates.
      const std::array<char, 2> letter{character >= ' ' && character <= '~' ? character : '?', '\0'};
      cairo_text_extents_t ink;
      cairo_text_extents(context, letter.data(), &ink);
      cairo_move_to(context, left + (advance - ink.width) / 2 - ink.x_bearing,
                    shape.points[0].y + kBaseline * shape.size);
      cairo_text_path(context, letter.data());
    }
    left += advance;
  }
  cairo_set_fill_rule(context, CAIRO_FILL_RULE_WINDING);
  cairo_fill(context);
}

void paint_shape(cairo_t* context, const Shape& shape, int image_width) {
  const Colour colour = shape.colour;
  cairo_set_source_rgba(context, colour.red / 255., colour.green / 255., colour.blue / 255., colour.opacity / 255.);
  const double size = std::max(shape.size, 1.f);
  switch (shape.kind) {
    case Shape::Kind::kCircle:
      cairo_arc(context, shape.points[0].x, shape.points[0].y, size, 0, 2 * std::numbers::pi);
      return cairo_fill(context);
    case Shape::Kind::kLine:
      for (const Vec2 end : shape.points) cairo_line_to(context, end.x, end.y);
      cairo_set_line_width(context, size);
      return cairo_stroke(context);
    case Shape::Kind::kPolygon:
      for (const Vec2 corner : shape.points) cairo_line_to(context, corner.x, corner.y);
      cairo_set_fill_rule(context, CAIRO_FILL_RULE_EVEN_ODD);
      return cairo_fill(context);
    case Shape::Kind::kText:
      return paint_text(context, shape, image_width);
  }
}

}  // namespace

std::vector<std::uint32_t> paint_image(int width, int height, Colour background, const Drawing& shapes) {
  std::vector<std::uint32_t> pixels(static_cast<std::size_t>(width) * height, rgb_of(background));
  const std::unique_ptr<cairo_surface_t, decltype(&cairo_surface_destroy)> surface(
      cairo_image_surface_create_for_data(reinterpret_cast<unsigned char*>(pixels.data()), CAIRO_FORMAT_RGB24, width,
                                          height, 4 * width),
      cairo_surface_destroy);
  const std::unique_ptr<cairo_t, decltype(&cairo_destroy)> context(cairo_create(surface.get()), cairo_destroy);
  cairo_set_line_cap(context.get(), CAIRO_LINE_CAP_ROUND);
  // This face is compiled into Cairo, so a machine needs no fonts.
  cairo_select_font_face(context.get(), "@cairo:monospace semibold", CAIRO_FONT_SLANT_NORMAL, CAIRO_FONT_WEIGHT_NORMAL);
  for (const Shape& shape : shapes) paint_shape(context.get(), shape, width);
  if (const cairo_status_t status = cairo_status(context.get()); status != CAIRO_STATUS_SUCCESS)
    throw std::runtime_error(std::string("cannot paint the picture: ") + cairo_status_to_string(status));
  cairo_surface_flush(surface.get());
  for (std::uint32_t& pixel : pixels) pixel &= 0xffffff;  // Cairo leaves the top byte undefined.
  return pixels;
}

std::uint32_t over(std::uint32_t pixel, Colour colour) {
  const auto channel = [&](int shift, std::uint32_t above) {
    return ((pixel >> shift & 255) * (255 - colour.opacity) + above * colour.opacity + 127) / 255 << shift;
  };
  return channel(16, colour.red) | channel(8, colour.green) | channel(0, colour.blue);
}

}  // namespace shoal::engine
