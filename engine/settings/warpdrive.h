// WarpDrive's run configs, as docs/warpdrive.md translates them.
#pragma once

#include "engine/config/value.h"

namespace shoal::engine {

bool is_warpdrive(const Value& tree);

/// The same run in shoal's keys. Adds a line to `notes` for each key that has no effect, or a different effect here.
Value translate_warpdrive(const Value& tree, std::vector<std::string>& notes);

}  // namespace shoal::engine
