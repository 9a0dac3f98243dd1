#include "engine/report/recording.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/report/frame_renderer.h"
#include "engine/train/evaluator.h"

namespace shoal::engine {
namespace {

constexpr int kRowsBesideDrawing = 32;
constexpr int kRowsWithoutDrawing = 256;
constexpr int kWatchedColumns = 8;

std::vector<Track> choose_tracks(const Environment& env, RecordingPlan::Purpose purpose) {
  const bool keeps_all = purpose == RecordingPlan::Purpose::kData;
  std::vector<Track> tracks;
  for (const Region& region : env.regions) {
    const StateSpec& state = region.spec;
    if (region.lifetime != kKept || (!keeps_all && (region.set_by_engine || state.count == 0))) continue;
    tracks.push_back(
        {Track::kState, state.name, env.state_index(state.name), state.is_integer, state.count, state.components});
  }
  for (const Track::Kind kind : {Track::kObservations, Track::kActive, Track::kActions, Track::kRewards}) {
    if (!keeps_all && (kind == Track::kObservations || kind == Track::kActive)) continue;
    for (int index = 0; const GroupSpec& group : env.spec.groups) {
      const bool is_integer = kind == Track::kActions ? !group.actions.is_continuous() : kind == Track::kActive;
      int columns = kind == Track::kObservations ? group.observation_size : 1;
      if (kind == Track::kActions) columns = group.actions.size;
      tracks.push_back({kind, group.name, index++, is_integer, static_cast<int>(group.agents.size()), columns});
    }
  }
  if (keeps_all) return tracks;

  for (Track& track : tracks) {
    track.rows = std::min(track.rows, env.hooks.draw != nullptr ? kRowsBesideDrawing : kRowsWithoutDrawing);
    track.columns = std::min(track.columns, kWatchedColumns);
  }
  return tracks;
}

/// Appends the recorded part of [row][column] values, as words.
template <class T>
void append(const Track& track, const std::vector<T>& values, std::size_t first_row, std::vector<int>& words) {
  for (std::size_t row = first_row; row < first_row + track.rows; ++row) {
    for (const T value : std::span(values).subspan(row * track.all_columns, track.columns)) {
      words.push_back(std::bit_cast<int>(+value));
    }
  }
}

class Recorder {
 public:
  Recorder(const Settings& settings, kernels::Backend backend, bool greedy, const RecordingPlan& plan)
      : env_(*settings.environment), backend_(backend), plan_(plan), evaluator_(settings, backend, 1, greedy) {
    recording_.env = env_.spec;
    recording_.greedy = greedy;
    recording_.tracks = choose_tracks(env_, plan.purpose);
    seats_.resize(env_.spec.groups.size());
    for (const PolicySettings& policy : settings.policies) {
      for (std::size_t place = 0; place < policy.agent_set.groups.size(); ++place) {
        seats_[policy.agent_set.groups[place]] = {recording_.policies.size(), policy.agent_set.first_slots[place]};
      }
      recording_.policies.push_back({policy.name, policy.source});
    }
    if (is_for_watching() && env_.hooks.draw != nullptr) renderer_.emplace(env_);
    expect_room_for_a_step();
  }

  Recording record(int episodes) && {
    for (int index = 0; index < episodes && (index == 0 || has_room()); ++index) play(index);
    if (std::ssize(recording_.episodes) < episodes || recording_.episodes.back().ending == Episode::kCut) {
      recording_.notes.push_back(fmt::format("Stopped after step {} of episode {}, at the limit of {}.",
                                             recording_.episodes.back().steps, recording_.episodes.size(),
                                             steps_ >= plan_.most_steps ? fmt::format("{} steps", plan_.most_steps)
                                                                        : fmt::format("{} values", plan_.most_values)));
    }
    if (renderer_ && renderer_->has_dropped_shapes()) {
      recording_.notes.push_back(
          fmt::format("Only the first {} shapes of a step are drawn.", FrameRenderer::kMaxShapes));
    }
    return std::move(recording_);
  }

 private:
  /// Where a group's rows lie.
  struct Seat {
    std::size_t agent_set;
    int first_row;
  };

  bool is_for_watching() const { return plan_.purpose == RecordingPlan::Purpose::kWatching; }
  bool has_room() const { return steps_ < plan_.most_steps && values_ < plan_.most_values; }

  void expect_room_for_a_step() const {
    std::size_t values = 0;
    for (const Track& track : recording_.tracks) values += track.frame_size();
    if (std::cmp_less_equal(2 * values, plan_.most_values)) return;
    throw ConfigError(
        fmt::format("one step of {} has {} values, and a replay holds {}; make the environment smaller with "
                    "env.PARAMETER=VALUE",
                    env_.spec.name, values, plan_.most_values));
  }

  void play(int index) {
    Episode& episode = recording_.episodes.emplace_back();
    episode.words.resize(recording_.tracks.size());
    episode.returns.resize(recording_.policies.size());
    evaluator_.play(index, 1, [&](int time) {
      episode.steps = time;
      steps_ += time > 0 ? 1 : 0;
      for (int policy = 0; policy < std::ssize(episode.returns); ++policy) {
        episode.returns[policy].push_back(evaluator_.return_so_far(policy, index));
      }
      capture(episode);
      return time == 0 || has_room();
    });
    if (evaluator_.shard().truncated().download(backend_).front() != 0) episode.ending = Episode::kTruncated;
    if (evaluator_.shard().terminated().download(backend_).front() != 0) episode.ending = Episode::kTerminated;
    if (is_for_watching()) finish_drawings(episode);
  }

  void capture(Episode& episode) {
    const Shard& shard = evaluator_.shard();
    const StateWords state = state_of(shard);

    for (std::size_t index = 0; index < recording_.tracks.size(); ++index) {
      const Track& track = recording_.tracks[index];
      if (episode.steps < track.first_time()) continue;
      values_ += static_cast<std::int64_t>(track.frame_size());
      if (track.kind == Track::kState) {
        append(track, state[track.source], 0, episode.words[index]);
      } else {
        capture_group(track, episode.words[index]);
      }
    }
    was_active_.clear();
    for (const AgentArrays& agent_set : shard.agent_sets())
      was_active_.push_back(agent_set.acting().download(backend_));

    if (!renderer_) {
      values_ += is_for_watching() ? dashboard_values(recording_.tracks) : 0;
      return;
    }
    for (const Shape& shape : episode.drawings.emplace_back(renderer_->draw(state, episode.view)))
      values_ += shape.values();
  }

  void capture_group(const Track& track, std::vector<int>& words) const {
    const auto [agent_set, first_row] = seats_[track.source];
    const AgentArrays& arrays = evaluator_.shard().agent_sets()[agent_set];
    if (track.kind == Track::kObservations)
      return append(track, arrays.download_observations(backend_), first_row, words);
    if (track.kind == Track::kActive) return append(track, arrays.active.download(backend_), first_row, words);
    if (track.kind == Track::kRewards) return append(track, arrays.rewards.download(backend_), first_row, words);

    // A back end leaves what it likes as the action of an agent that has left, or waits.
    std::vector<int> actions = arrays.actions.download(backend_);
    for (std::size_t word = 0; word < actions.size(); ++word) {
      if (was_active_[agent_set][word / track.all_columns] == 0) actions[word] = 0;
    }
    append(track, actions, first_row, words);
  }

  void finish_drawings(Episode& episode) const {
    if (!renderer_) draw_dashboard(recording_, episode);
    if (episode.view.is_empty()) {
      for (const Drawing& drawing : episode.drawings) {
        for (const Shape& shape : drawing) episode.view.take_in(shape);
      }
      episode.view = episode.view.widened(0.04f);
    }
    episode.view = episode.view.presentable();
  }

  const Environment& env_;
  kernels::Backend backend_;
  RecordingPlan plan_;
  Evaluator evaluator_;
  std::optional<FrameRenderer> renderer_;
  std::vector<Seat> seats_;                            // by group
  std::vector<std::vector<std::uint8_t>> was_active_;  // [agent set][row], before the latest step
  Recording recording_;
  int steps_ = 0;
  std::int64_t values_ = 0;
};

}  // namespace

std::span<const int> Recording::frame(const Episode& episode, std::size_t track, int time) const {
  const std::size_t size = tracks[track].frame_size();
  const int index = time - tracks[track].first_time();
  return index < 0 ? std::span<const int>() : std::span(episode.words[track]).subspan(index * size, size);
}

int Recording::steps() const {
  int total = 0;
  for (const Episode& episode : episodes) total += episode.steps;
  return total;
}

int Recording::steps_per_second() const {
  constexpr int kSeconds = 7;
  return std::clamp(std::ranges::max_element(episodes, {}, &Episode::steps)->steps / kSeconds, 10, 50);
}

Recording record(const Settings& settings, kernels::Backend backend, const ReplayOptions& options,
                 const RecordingPlan& plan) {
  return Recorder(settings, backend, options.greedy, plan).record(options.episodes);
}

}  // namespace shoal::engine
