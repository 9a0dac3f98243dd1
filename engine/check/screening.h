// Checks that training makes of its own accord.
#pragma once

#include "config/settings.h"

namespace shoal::checking {

/// Carries out `train.check`. At the start, an environment that is not built in plays at random under the auditor for
/// a moment, and a mistake throws. For checked training, the settings get an environment that audits every access.
void screen_for_training(config::Settings& settings);

/// Of the observations, rewards and endings of a few random episodes on the CPU. It leaves out the state, whose layout
/// may change without changing the game.
std::uint64_t hash_short_trajectory(const std::shared_ptr<const sim::Environment>& env);

}  // namespace shoal::checking
