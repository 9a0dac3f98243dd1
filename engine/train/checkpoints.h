// The checkpoints in a run's folder: for each iteration that was saved, a file from every rank.
#pragma once

#include <map>
#include <vector>

#include "engine/base/folder.h"

namespace shoal::engine {

inline constexpr const char* kCheckpointsFolder = "checkpoints";

/// By iteration, the latest first, and within one iteration rank 0's first.
using CheckpointList = std::map<std::int64_t, std::vector<std::filesystem::path>, std::greater<>>;

std::string checkpoint_name(std::int64_t iteration, int rank);

/// Goes by the files' names, so it does not tell whether they are intact and complete.
CheckpointList list_checkpoints(const std::filesystem::path& run);

/// Keeps the `count` latest checkpoints up to `iteration`, which every rank must have written, and any later ones.
void prune_checkpoints(const Folder& run, std::int64_t iteration, int count);

void remove_checkpoints(const Folder& run);

}  // namespace shoal::engine
