#include <shoal/replay.h>

#include "distributed/job.h"
#include "run/files.h"
#include "show/animation.h"
#include "show/destination.h"
#include "show/episode_data.h"
#include "show/page.h"

namespace shoal {
namespace {

using Purpose = show::RecordingPlan::Purpose;

constexpr int kMaxEpisodes = 10'000;

struct Format {
  show::RecordingPlan plan;
  std::string (*encode)(const show::Recording&);
};

Format format_of(const std::filesystem::path& file) {
  const std::string extension = show::checked_extension(file, {".html", ".gif", ".json"});
  if (extension == ".html") return {{Purpose::kWatching, 20'000, 5'000'000}, show::replay_page};
  if (extension == ".gif") return {{Purpose::kWatching, 3'000, 10'000'000}, show::animation_of};
  return {{Purpose::kData, 1'000'000, 30'000'000}, show::episode_data_of};
}

}  // namespace

ReplaySummary write_replay(const Config& config, const std::filesystem::path& file, const ReplayOptions& options) {
  if (options.episodes < 1 || options.episodes > kMaxEpisodes) {
    throw ConfigError(fmt::format("episodes must be from 1 to {}, not {}", kMaxEpisodes, options.episodes));
  }
  const Format format = format_of(file);
  config::Settings settings = config::read_settings(config);
  const distributed::Job job(settings, {distributed::Job::Scope::kOneShard});
  const show::Recording recording = show::record(settings, job.first_backend(), options, format.plan);
  run::replace_file(file, format.encode(recording));
  return {static_cast<int>(recording.episodes.size()), recording.steps(), recording.notes, job.description()};
}

}  // namespace shoal
