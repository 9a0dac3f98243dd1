// Episodes, played and kept on the host.
#pragma once

#include <shoal/replay.h>

#include <bit>

#include "engine/report/drawing.h"
#include "engine/settings/settings.h"
#include "kernels/device/backend.h"

namespace shoal::engine {

/// An array that is recorded at every step: a part of the state, or something of one group's agents.
struct Track {
  enum Kind { kState, kObservations, kActive, kActions, kRewards };

  const char* kind_name() const { return std::array{"state", "observations", "active", "actions", "rewards"}[kind]; }
  /// The time of its first frame: an action or a reward lies between two states, and goes with the later.
  int first_time() const { return kind == kActions || kind == kRewards ? 1 : 0; }
  std::size_t frame_size() const { return static_cast<std::size_t>(rows) * columns; }
  double value(int word) const { return is_integer ? static_cast<double>(word) : std::bit_cast<float>(word); }

  Kind kind;
  std::string name;  // of the state, or the group
  int source;        // its index in `spec.state` or `spec.groups`
  bool is_integer;
  int all_rows, all_columns;
  int rows = all_rows, columns = all_columns;  // the first of them, which are recorded
};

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
  /// A pace at which the longest episode takes a few seconds.
  int steps_per_second() const;

  EnvSpec env;
  bool greedy = false;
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
