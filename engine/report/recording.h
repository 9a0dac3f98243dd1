// Episodes, played and kept on the host.
#pragma once

#include <shoal/replay.h>

#include "engine/report/drawing.h"
#include "engine/report/tracks.h"

namespace shoal::engine {

struct Episode {
  enum Ending { kCut, kTerminated, kTruncated };

  const char* ending_name() const { return std::array{"cut", "terminated", "truncated"}[ending]; }

  int steps = 0;
  Ending ending = kCut;
  std::vector<std::vector<int>> words;       // [track][frame][row][column]
  std::vector<std::vector<double>> returns;  // [policy][time], so far
  std::vector<Drawing> drawings;             // [time]
  Box view;
};

struct Recording {
  struct Player {
    std::string name, source;
  };

  /// [row][column]; empty before the track's first time.
  std::span<const int> frame(const Episode& episode, std::size_t track, int time) const;
  int steps() const;
  /// As the options give it, or else a pace at which the longest episode takes a few seconds.
  double steps_per_second() const;
  Colour background() const { return options.light ? Colour{255, 255, 255} : kBackground; }
  /// A colour that is meant for the dark background, as it shows on this one.
  Colour themed(Colour colour) const { return options.light ? with_lightness_inverted(colour) : colour; }

  EnvSpec env;
  ReplayOptions options;
  std::vector<Player> policies;
  std::vector<Track> tracks;
  std::vector<Episode> episodes;
  std::vector<std::string> notes;
};

/// What to keep. Recording stops, with a note, on the step that reaches a limit.
struct RecordingPlan {
  enum class Purpose {
    kWatching,  // drawings, and the first few values of the state, the actions and the rewards
    kData,      // every value
  };

  Purpose purpose;
  int most_steps;  // over all episodes
  std::int64_t most_values;
};

Recording record(const Settings& settings, kernels::Backend backend, const ReplayOptions& options,
                 const RecordingPlan& plan);

/// For an environment without a `draw`: gives a finished episode its drawings, whose scales suit all of its steps.
void draw_dashboard(const Recording& recording, Episode& episode);

/// At most how many values one of those drawings takes.
std::int64_t dashboard_values(const std::vector<Track>& tracks);

}  // namespace shoal::engine
