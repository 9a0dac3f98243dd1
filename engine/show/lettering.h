#pragma once

#include "show/drawing.h"

namespace shoal::show {

/// The lines that write a projected text, so that a GIF needs no font. A character outside ASCII becomes `?`.
Drawing strokes_of(const Shape& text);

}  // namespace shoal::show
