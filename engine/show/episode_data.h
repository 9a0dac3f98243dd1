#pragma once

#include "show/recording.h"

namespace shoal::show {

/// The JSON of docs/watching.md. Each float is written with the fewest digits that give it back.
std::string episode_data_of(const Recording& recording);

}  // namespace shoal::show
