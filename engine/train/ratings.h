// Bradley-Terry ratings on the Elo scale: a player rated 400 above another is expected to win ten games for each loss.
// Every pairing also counts one drawn game, so that a player who has never lost has a finite rating.
#pragma once

#include <span>
#include <vector>

#include "kernels/sim/matches.h"

namespace shoal::engine {

using kernels::Tally;

/// The likeliest rating of a player with these games against opponents whose ratings are known.
double rating_against(std::span<const Tally> games, std::span<const double> ratings);

/// `games` is [player][opponent]. The ratings have a mean of 0.
std::vector<double> bradley_terry(const std::vector<std::vector<Tally>>& games);

}  // namespace shoal::engine
