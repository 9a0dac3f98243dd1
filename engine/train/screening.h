// Checks that training makes without being asked.
#pragma once

#include "engine/settings/settings.h"

namespace shoal::engine {

/// Has an environment that is not built in play at random under the auditor for a moment, unless `train.check` is
/// `never`. A mistake throws.
void screen(const Settings& settings);
/// The same, except that for checked training the settings get an environment that audits every access.
void screen_for_training(Settings& settings);

/// Hashes the observations, rewards, endings and metrics of a few random episodes on the CPU. It leaves out the state,
/// whose layout may change without changing the game.
std::uint64_t hash_short_trajectory(const std::shared_ptr<const Environment>& env);

}  // namespace shoal::engine
