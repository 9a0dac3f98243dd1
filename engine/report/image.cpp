#include "engine/report/image.h"

#include <fontconfig/fontconfig.h>
#include <pango/pangocairo.h>

#include <algorithm>
#include <memory>
#include <mutex>
#include <numbers>
#include <stdexcept>

#include "engine/base/library.h"

namespace shoal::engine {
namespace {

template <class T, auto kRelease>
struct Release {
  void operator()(T* object) const { kRelease(object); }
};

template <class T, auto kRelease>
using Owned = std::unique_ptr<T, Release<T, kRelease>>;

Owned<cairo_surface_t, cairo_surface_destroy> surface_of(std::vector<std::uint32_t>& pixels, int width) {
  return Owned<cairo_surface_t, cairo_surface_destroy>(
      cairo_image_surface_create_for_data(reinterpret_cast<unsigned char*>(pixels.data()), CAIRO_FORMAT_RGB24, width,
                                          static_cast<int>(pixels.size() / width), 4 * width));
}

void expect_success(cairo_status_t status, const std::string& action) {
  if (status != CAIRO_STATUS_SUCCESS)
    throw std::runtime_error("cannot " + action + ": " + cairo_status_to_string(status));
}

/// A wheel brings its own Fontconfig, which knows no folder of this machine, and a few fonts.
void use_shipped_fonts() {
  const std::filesystem::path file = shipped_fonts_folder() / "fonts.conf";
  if (!std::filesystem::exists(file)) return;
  const Owned<FcConfig, FcConfigDestroy> config(FcConfigCreate());
  if (FcConfigParseAndLoad(config.get(), reinterpret_cast<const FcChar8*>(file.c_str()), FcTrue) == FcFalse ||
      FcConfigSetCurrent(config.get()) == FcFalse)
    throw std::runtime_error("cannot load the fonts of " + file.string());
}

/// Lays text out at one size and scales its outlines, so that it keeps its proportions at any other.
class Typesetter {
 public:
  explicit Typesetter(cairo_t* context) : context_(context), layout_(pango_cairo_create_layout(context)) {
    const Owned<PangoFontDescription, pango_font_description_free> font(
        pango_font_description_from_string("DejaVu Sans Mono, Source Code Pro, monospace Bold"));
    pango_font_description_set_absolute_size(font.get(), kHeight * PANGO_SCALE);
    pango_layout_set_font_description(layout_.get(), font.get());
    pango_layout_set_single_paragraph_mode(layout_.get(), TRUE);
  }

  void paint(const Shape& shape) const {
    constexpr double kBaseline = 0.33;  // in heights of the text, to match page/picture.js
    constexpr double kWidest = 1e5;     // pixels; Cairo's coordinates end at a few million
    constexpr std::size_t kMostBytes = 1 << 12;
    const Owned<char, g_free> text(
        g_utf8_make_valid(shape.text.data(), static_cast<gssize>(std::min(shape.text.size(), kMostBytes))));
    pango_layout_set_text(layout_.get(), text.get(), -1);
    int width = 0;
    pango_layout_get_pixel_size(layout_.get(), &width, nullptr);
    const double scale = std::min(std::max(shape.size, 1.f) / kHeight, kWidest / std::max<double>(width, kHeight));
    cairo_save(context_);
    cairo_translate(context_, shape.points[0].x, shape.points[0].y);
    cairo_scale(context_, scale, scale);
    cairo_move_to(context_, -width / 2.0, kBaseline * kHeight);
    pango_cairo_layout_line_path(context_, pango_layout_get_line_readonly(layout_.get(), 0));
    cairo_restore(context_);
    cairo_set_fill_rule(context_, CAIRO_FILL_RULE_WINDING);
    cairo_fill(context_);
  }

 private:
  static constexpr double kHeight = 100;

  cairo_t* context_;
  Owned<PangoLayout, g_object_unref> layout_;
};

void paint_shape(cairo_t* context, const Shape& shape, const Typesetter& typesetter) {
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
      return typesetter.paint(shape);
  }
}

}  // namespace

std::vector<std::uint32_t> paint_image(int width, int height, Colour background, const Drawing& shapes) {
  static std::once_flag has_fonts;
  std::call_once(has_fonts, use_shipped_fonts);
  std::vector<std::uint32_t> pixels(static_cast<std::size_t>(width) * height, rgb_of(background));
  const auto surface = surface_of(pixels, width);
  const Owned<cairo_t, cairo_destroy> context(cairo_create(surface.get()));
  cairo_set_line_cap(context.get(), CAIRO_LINE_CAP_ROUND);
  const Typesetter typesetter(context.get());
  for (const Shape& shape : shapes) paint_shape(context.get(), shape, typesetter);
  expect_success(cairo_status(context.get()), "paint the picture");
  cairo_surface_flush(surface.get());
  for (std::uint32_t& pixel : pixels) pixel &= 0xffffff;  // Cairo leaves the top byte undefined.
  return pixels;
}

void write_png(const std::filesystem::path& file, int width, std::vector<std::uint32_t> pixels) {
  expect_success(cairo_surface_write_to_png(surface_of(pixels, width).get(), file.c_str()), "write " + file.string());
}

std::uint32_t over(std::uint32_t pixel, Colour colour) {
  const auto channel = [&](int shift, std::uint32_t above) {
    return ((pixel >> shift & 255) * (255 - colour.opacity) + above * colour.opacity + 127) / 255 << shift;
  };
  return channel(16, colour.red) | channel(8, colour.green) | channel(0, colour.blue);
}

}  // namespace shoal::engine
