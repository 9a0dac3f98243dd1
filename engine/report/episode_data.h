#pragma once

#include "engine/report/recording.h"

namespace shoal::engine {

/// The JSON of docs/watching.md. Each float is written with the fewest digits that give it back.
std::string episode_data_of(const Recording& recording);

}  // namespace shoal::engine
