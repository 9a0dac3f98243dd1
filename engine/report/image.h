#pragma once

#include <filesystem>

#include "engine/report/drawing.h"

namespace shoal::engine {

/// Paints shapes that a `Lens` has projected, with smooth edges. However small, a circle or a line stays visible. Text
/// takes the system's fonts. Returns [y][x], as 0xRRGGBB.
std::vector<std::uint32_t> paint_image(int width, int height, Colour background, const Drawing& shapes);

void write_png(const std::filesystem::path& file, int width, std::vector<std::uint32_t> pixels);

/// `colour` over a pixel, at its opacity.
std::uint32_t over(std::uint32_t pixel, Colour colour);

}  // namespace shoal::engine
