#pragma once

#include <shoal/config.h>

#include <atomic>
#include <vector>

namespace shoal {

struct ReplayOptions {
  /// These are the first episodes that `evaluate` would play.
  int episodes = 3;
  bool greedy = false;
  /// For .npz: the arrays to write. By default they are all but the observations.
  std::vector<std::string> fields = {};
  int size = 480;    ///< The width of a picture in pixels, and the most that its view is high.
  double speed = 0;  ///< Steps per second. With 0, the longest episode takes a few seconds.
  bool light = false;
  bool status_bar = true;
  /// Once it is set, an .npz ends with the episodes so far.
  const std::atomic<bool>* stop = nullptr;
};

struct ReplaySummary {
  int episodes = 0;  ///< Fewer than were asked for, where a limit was reached.
  std::int64_t env_steps = 0;
  std::vector<std::string> notes;  ///< What the limits left out, for people to read.
  std::string device;              ///< Where it ran, and why, for people to read.
};

/// Plays the config's policies, and writes a player (.html), an animation (.gif, .mp4), frames (.png) or data (.npz,
/// .json), as docs/watching.md describes them. `Config::from_run` gives the config that replays a run.
ReplaySummary write_replay(const Config& config, const std::filesystem::path& file, const ReplayOptions& options = {});

}  // namespace shoal
