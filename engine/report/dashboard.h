// The picture of an environment that has no `draw`: its state, actions and rewards as numbers and bars, beside a map of
// whatever state is made of points.
#pragma once

#include "engine/report/recording.h"

namespace shoal::engine {

/// Gives a finished episode its drawings, whose scales suit all of its steps.
void draw_dashboard(const Recording& recording, Episode& episode);

/// At most how many values one of those drawings takes.
std::int64_t dashboard_values(const std::vector<Track>& tracks);

}  // namespace shoal::engine
