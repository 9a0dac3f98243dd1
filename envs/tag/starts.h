// The start positions that both Tag games accept.
#pragma once

#include <shoal/environment.h>

namespace shoal::tag {

inline constexpr int kMaxPlayers = 1'000'000;
inline constexpr int kMaxEpisodeLength = 1'000'000;
inline constexpr float kMaxAmount = 1e6f;

struct Starts {
  std::vector<float> x, y;  // both empty where the config gives none
  bool random;
};

inline Starts read_starts(Setup& setup, int agents, float grid_length) {
  Starts starts{setup.reals("starting_location_x", agents, {0, grid_length}, "Each agent's first x."),
                setup.reals("starting_location_y", agents, {0, grid_length}, "Each agent's first y."),
                setup.flag("random_starts", false, "Draw a fresh start for every episode.")};
  setup.require(starts.x.empty() || !starts.y.empty(), "starting_location_x", "needs starting_location_y beside it");
  setup.require(starts.y.empty() || !starts.x.empty(), "starting_location_y", "needs starting_location_x beside it");
  setup.require(starts.x.empty() || !starts.random, "random_starts", "must be false when starting locations are given");
  return starts;
}

}  // namespace shoal::tag
