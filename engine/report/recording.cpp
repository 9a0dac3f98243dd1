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
  std::vector<Track> tracks = tracks_of(env);
  if (purpose == RecordingPlan::Purpose::kData) return tracks;
  std::erase_if(tracks, [&](const Track& track) {
    return track.kind == Track::kObservations || track.kind == Track::kActive || !is_authors(track, env);
  });
  for (Track& track : tracks) {
    track.rows = std::min(track.rows, env.hooks.draw != nullptr ? kRowsBesideDrawing : kRowsWithoutDrawing);
    track.columns = std::min(track.columns, kWatchedColumns);
  }
  return tracks;
}

/// Appends the recorded part of [row][column] words.
void append(const Track& track, std::span<const int> all, std::vector<int>& words) {
  for (std::size_t row = 0; std::cmp_less(row, track.rows); ++row)
    std::ranges::copy(all.subspan(row * track.all_columns, track.columns), std::back_inserter(words));
}

class Recorder {
 public:
  Recorder(const Settings& settings, kernels::Backend backend, const ReplayOptions& options, const RecordingPlan& plan)
      : env_(*settings.environment),
        backend_(backend),
        plan_(plan),
        evaluator_(settings, backend, 1, options.greedy),
        reader_(settings, evaluator_.shard()) {
    recording_.env = env_.spec;
    recording_.options = options;
    recording_.tracks = choose_tracks(env_, plan.purpose);
    for (const PolicySettings& policy : settings.policies) recording_.policies.push_back({policy.name, policy.source});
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
    reader_.advance();
    for (std::size_t index = 0; index < recording_.tracks.size(); ++index) {
      const Track& track = recording_.tracks[index];
      if (episode.steps < track.first_time()) continue;
      values_ += static_cast<std::int64_t>(track.frame_size());
      append(track, reader_.read(track), episode.words[index]);
    }
    if (!renderer_) {
      values_ += is_for_watching() ? dashboard_values(recording_.tracks) : 0;
      return;
    }
    for (const Shape& shape :
         episode.drawings.emplace_back(renderer_->draw(state_of(evaluator_.shard()), episode.view)))
      values_ += shape.values();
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
    for (Drawing& drawing : episode.drawings) {
      for (Shape& shape : drawing) shape.colour = recording_.themed(shape.colour);
    }
  }

  const Environment& env_;
  kernels::Backend backend_;
  RecordingPlan plan_;
  Evaluator evaluator_;
  TrackReader reader_;
  std::optional<FrameRenderer> renderer_;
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

double Recording::steps_per_second() const {
  constexpr int kSeconds = 7;
  if (options.speed > 0) return options.speed;
  return std::clamp(std::ranges::max_element(episodes, {}, &Episode::steps)->steps / kSeconds, 10, 50);
}

Recording record(const Settings& settings, kernels::Backend backend, const ReplayOptions& options,
                 const RecordingPlan& plan) {
  return Recorder(settings, backend, options, plan).record(options.episodes);
}

}  // namespace shoal::engine
