#pragma once

#include <filesystem>
#include <vector>

#include "devices/launch.h"
#include "distributed/deadline.h"

namespace shoal::distributed {

/// Gives every rank every rank's text, through files in a folder that they all see, which it removes again.
///
/// The files are named after the job, but jobs can share a name, so freshness is proved. Rank 0 posts a random token.
/// Each other rank posts its text with that token and one of its own. Rank 0 takes only posts that carry its token, and
/// the others only an answer that carries theirs.
std::vector<std::string> exchange_through_folder(const std::filesystem::path& folder, const devices::Launch& launch,
                                                 const std::string& own, Seconds timeout);

}  // namespace shoal::distributed
