// A config names files by their paths. These hashes tell whether what the files hold is still the same.
#pragma once

#include <map>
#include <string>

#include "config/settings.h"

namespace shoal::run {

/// By the config's key.
using Fingerprints = std::map<std::string, std::string>;

/// A table's is the hash of its numbers. A plug-in's bytes change whenever it is built again, so an environment that is
/// not built in has the hash of a short trajectory.
Fingerprints fingerprints_of(const config::Settings& settings);

/// Such as "what env.map holds has changed", or empty. A key that either side lacks cannot be compared.
std::string describe_changes(const Fingerprints& before, const Fingerprints& now);

}  // namespace shoal::run
