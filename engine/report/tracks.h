// The arrays that can be recorded of an episode, step by step.
#pragma once

#include <bit>

#include "engine/settings/settings.h"
#include "engine/sim/shard.h"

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

/// All the kept state, and then each kind of array for each group.
std::vector<Track> tracks_of(const Environment& env);

/// Whether the track is a part of the environment's own state, or of any other kind.
bool is_authors(const Track& track, const Environment& env);

/// Reads tracks from a shard that has an agent set for each policy.
class TrackReader {
 public:
  /// The shard must outlive it.
  TrackReader(const Settings& settings, const Shard& shard);

  /// Call it before the first step and after each, and then `read`.
  void advance();
  /// [env][all_rows][all_columns] words.
  std::vector<int> read(const Track& track);

 private:
  /// Where a group's rows lie.
  struct Place {
    std::size_t agent_set;
    int first_row;
  };

  std::vector<int> actions_of(std::size_t agent_set) const;

  const Shard& shard_;
  std::vector<Place> places_;                                    // by group
  std::vector<std::vector<std::uint8_t>> acted_, about_to_act_;  // [agent set][row]
  std::vector<int> state_;                                       // empty until this step needs it
};

}  // namespace shoal::engine
