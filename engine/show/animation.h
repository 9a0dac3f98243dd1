#pragma once

#include "show/recording.h"

namespace shoal::show {

/// A GIF with a frame for each drawing, captioned with the step and the returns so far.
std::string animation_of(const Recording& recording);

}  // namespace shoal::show
