#pragma once

#include "engine/report/drawing.h"

namespace shoal::engine {

/// Paints shapes that a `Lens` has projected, with smooth edges. However small, a circle or a line stays visible. Text
/// shows a character outside ASCII as `?`. Returns [y][x], as 0xRRGGBB.
std::vector<std::uint32_t> paint_image(int width, int height, Colour background, const Drawing& shapes);

/// `colour` over a pixel, at its opacity.
std::uint32_t over(std::uint32_t pixel, Colour colour);

}  // namespace shoal::engine
