#include "engine/report/rollouts.h"

#include <fmt/format.h>

#include <set>

#include "engine/base/npz_writer.h"
#include "engine/base/wording.h"
#include "engine/report/tracks.h"
#include "engine/train/evaluator.h"

namespace shoal::engine {
namespace {

constexpr int kFormatVersion = 1;
constexpr std::int64_t kHeldWords = 1 << 23;  // of the episodes under way
constexpr int kMostEnvs = 256;

std::string name_of(const Track& track) { return fmt::format("{}.{}", track.kind_name(), track.name); }

/// A field is a kind of track, a track's full name, or a part of the state.
std::vector<Track> choose_tracks(const Environment& env, const std::vector<std::string>& fields) {
  std::vector<Track> tracks = tracks_of(env);
  const auto is_meant = [&](const Track& track, const std::string& field) {
    return field == name_of(track) || (track.kind == Track::kState && field == track.name) ||
           (field == track.kind_name() && is_authors(track, env));
  };
  std::set<std::string> known;
  for (const Track& track : tracks) {
    if (is_authors(track, env)) known.insert({track.kind_name(), name_of(track)});
  }
  for (const std::string& field : fields) {
    if (std::ranges::any_of(tracks, [&](const Track& track) { return is_meant(track, field); })) continue;
    throw ConfigError(fmt::format("{} has no field {}; {}", env.spec.name, quote(field),
                                  suggest(field, {known.begin(), known.end()})));
  }
  std::erase_if(tracks, [&](const Track& track) {
    if (fields.empty()) return track.kind == Track::kObservations || !is_authors(track, env);
    return std::ranges::none_of(fields, [&](const std::string& field) { return is_meant(track, field); });
  });
  return tracks;
}

/// How many episodes to play at once. They are held until all have ended, so that they are written in order.
int envs_for(const Settings& settings, const std::vector<Track>& tracks, int episodes) {
  double words = 2;
  for (const Track& track : tracks) words += static_cast<double>(track.frame_size());
  const double fitting = kHeldWords / words / (settings.environment->spec.time_limit + 1.0);
  return static_cast<int>(std::clamp<double>(fitting, 1, Evaluator::envs_for(settings, std::min(episodes, kMostEnvs))));
}

class RolloutWriter {
 public:
  RolloutWriter(const Settings& settings, kernels::Backend backend, const ReplayOptions& options,
                const std::filesystem::path& file)
      : settings_(settings),
        tracks_(choose_tracks(*settings.environment, options.fields)),
        evaluator_(settings, backend, envs_for(settings, tracks_, options.episodes), options.greedy),
        reader_(settings, evaluator_.shard()),
        npz_(file) {
    const EnvSpec& env = settings.environment->spec;
    add_constant("shoal_rollouts", std::array{kFormatVersion});
    for (const GroupSpec& group : env.groups) add_constant("agents." + group.name, group.agents);
    row_arrays_ = {npz_.add("episode", "<i4", {}), npz_.add("time", "<i4", {})};
    for (const Track& track : tracks_) {
      std::vector<int> shape{track.rows};
      if (track.kind == Track::kObservations) {
        std::ranges::copy(env.groups[track.source].observation_shape, std::back_inserter(shape));
      } else if (track.columns > 1 || track.kind == Track::kActions) {
        shape.push_back(track.columns);
      }
      row_arrays_.push_back(npz_.add(name_of(track), track.is_integer ? "<i4" : "<f4", shape));
    }
    steps_ = npz_.add("steps", "<i4", {});
    terminated_ = npz_.add("terminated", "|b1", {});
    for (const PolicySettings& policy : settings.policies)
      returns_.push_back(npz_.add("returns." + policy.name, "<f8", {}));
    for (const MetricSpec& metric : env.metrics) {
      const auto entries = static_cast<int>(metric.labels.size());
      metrics_.push_back(
          npz_.add("metrics." + metric.name, "<f4", entries > 0 ? std::vector{entries} : std::vector<int>()));
    }
  }

  ReplaySummary write(const ReplayOptions& options) && {
    ReplaySummary summary;
    while (summary.episodes < options.episodes && summary.notes.empty()) {
      const int count = std::min(evaluator_.shard().envs().size(), options.episodes - summary.episodes);
      play(std::exchange(summary.episodes, summary.episodes + count), count);
      if (options.stop != nullptr && *options.stop) summary.notes.emplace_back("Stopped on request.");
    }
    npz_.finish();
    summary.env_steps = env_steps_;
    return summary;
  }

 private:
  struct Held {
    std::vector<std::vector<int>> words;  // by `row_arrays_`
    int steps = 0;
    bool has_ended = false;
  };

  void add_constant(const std::string& name, std::span<const int> values) {
    npz_.append(npz_.add(name, "<i4", {}), values, std::ssize(values));
  }

  void play(int first, int count) {
    std::vector<Held> episodes(count, {.words = std::vector<std::vector<int>>(row_arrays_.size())});
    evaluator_.start_at(first);
    evaluator_.play(0, count, [&](int time) {
      capture(episodes, first, time);
      if (count == 1 && (time + 1) % kFlushedSteps == 0) flush(episodes.front());
      return true;
    });
    std::vector<std::uint8_t> terminated = evaluator_.shard().terminated().download(evaluator_.shard().backend());
    npz_.append<std::uint8_t>(terminated_, std::span(terminated).first(count), count);
    for (int env = 0; env < count; ++env) {
      flush(episodes[env]);
      add_totals(env, episodes[env].steps);
    }
  }

  void capture(std::vector<Held>& episodes, int first, int time) {
    reader_.advance();
    for (std::size_t index = 0; index < tracks_.size(); ++index) {
      const std::size_t size = tracks_[index].frame_size();
      const std::vector<int> words =
          time >= tracks_[index].first_time() ? reader_.read(tracks_[index]) : std::vector<int>(size * episodes.size());
      for (std::size_t env = 0; env < episodes.size(); ++env) {
        if (!episodes[env].has_ended)
          std::ranges::copy(std::span(words).subspan(env * size, size),
                            std::back_inserter(episodes[env].words[2 + index]));
      }
    }
    const Shard& shard = evaluator_.shard();
    const auto terminated = shard.terminated().download(shard.backend());
    const auto truncated = shard.truncated().download(shard.backend());
    for (int env = 0; env < std::ssize(episodes); ++env) {
      Held& episode = episodes[env];
      if (episode.has_ended) continue;
      episode.words[0].push_back(first + env);
      episode.words[1].push_back(episode.steps = time);
      episode.has_ended = (terminated[env] | truncated[env]) != 0;
    }
  }

  void flush(Held& episode) {
    const std::int64_t rows = std::ssize(episode.words[0]);
    for (std::size_t index = 0; index < row_arrays_.size(); ++index)
      npz_.append<int>(row_arrays_[index], std::exchange(episode.words[index], {}), rows);
  }

  void add_totals(int env, int steps) {
    env_steps_ += steps;
    npz_.append<int>(steps_, std::array{steps}, 1);
    for (int policy = 0; policy < std::ssize(returns_); ++policy)
      npz_.append<double>(returns_[policy], std::array{evaluator_.return_so_far(policy, env)}, 1);
    auto by_episode = evaluator_.metrics().begin();
    for (std::size_t metric = 0; metric < metrics_.size(); ++metric) {
      std::vector<float> totals(std::max<std::size_t>(settings_.environment->spec.metrics[metric].labels.size(), 1));
      for (float& total : totals) total = (*by_episode++)[env];
      npz_.append<float>(metrics_[metric], totals, 1);
    }
  }

  static constexpr int kFlushedSteps = 16;  // of an episode that is played alone, and may be too long to hold

  const Settings& settings_;
  std::vector<Track> tracks_;
  Evaluator evaluator_;
  TrackReader reader_;
  NpzWriter npz_;
  std::vector<int> row_arrays_;  // the episode, the time, and then the tracks
  int steps_ = 0, terminated_ = 0;
  std::vector<int> returns_, metrics_;
  std::int64_t env_steps_ = 0;
};

}  // namespace

ReplaySummary write_rollouts(const Settings& settings, kernels::Backend backend, const ReplayOptions& options,
                             const std::filesystem::path& file) {
  return RolloutWriter(settings, backend, options, file).write(options);
}

}  // namespace shoal::engine
