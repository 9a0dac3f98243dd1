#pragma once

#include "engine/report/recording.h"

namespace shoal::engine {

/// A GIF with a frame for each drawing, captioned with the step and the returns so far.
std::string animation_of(const Recording& recording);

}  // namespace shoal::engine
