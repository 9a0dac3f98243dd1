// Checks of the environment that training makes without being asked.
#pragma once

#include <map>
#include <string>

#include "engine/settings/settings.h"

namespace shoal::engine {

/// Has an environment that is not built in play at random under the auditor for a moment, unless `train.check` is
/// `never`. A mistake throws.
void screen(const Settings& settings);
/// The same, except that for checked training the settings get an environment that audits every access.
void screen_for_training(Settings& settings);

/// A config names files by their paths. These hashes, by the config's key, tell whether what they hold is the same.
using Fingerprints = std::map<std::string, std::string>;

/// A table's fingerprint is the hash of its numbers. A plug-in's bytes change with every build, so an environment that
/// is not built in is fingerprinted by a short trajectory.
Fingerprints fingerprints_of(const Settings& settings);

/// Such as "the numbers in env.map have changed", or empty. A key that either side lacks cannot be compared.
std::string describe_changes(const Fingerprints& before, const Fingerprints& now);

}  // namespace shoal::engine
