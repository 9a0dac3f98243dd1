// A config names files by their paths. These hashes tell whether what the files hold is still the same.
#pragma once

#include <map>
#include <string>

#include "engine/settings/settings.h"

namespace shoal::engine {

/// By the config's key.
using Fingerprints = std::map<std::string, std::string>;

/// A table's fingerprint is the hash of its numbers. A plug-in's bytes change with every build, so an environment that
/// is not built in is fingerprinted by a short trajectory.
Fingerprints fingerprints_of(const Settings& settings);

/// Such as "the numbers in env.map have changed", or empty. A key that either side lacks cannot be compared.
std::string describe_changes(const Fingerprints& before, const Fingerprints& now);

}  // namespace shoal::engine
