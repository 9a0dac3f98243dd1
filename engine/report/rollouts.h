#pragma once

#include <shoal/replay.h>

#include "engine/settings/settings.h"

namespace shoal::engine {

/// Plays episodes side by side, and writes the .npz of docs/economies.md. The summary lacks the device.
ReplaySummary write_rollouts(const Settings& settings, kernels::Backend backend, const ReplayOptions& options,
                             const std::filesystem::path& file);

}  // namespace shoal::engine
