#include <fmt/format.h>
#include <shoal/replay.h>

#include "engine/base/files.h"
#include "engine/cluster/job.h"
#include "engine/report/formats.h"
#include "engine/train/ownership.h"
#include "engine/train/screening.h"

namespace shoal {
namespace {

using Purpose = engine::RecordingPlan::Purpose;

constexpr int kMaxEpisodes = 10'000;

struct Format {
  engine::RecordingPlan plan;
  std::string (*encode)(const engine::Recording&);
};

Format format_of(const std::filesystem::path& file) {
  const std::string extension = engine::checked_extension(file, {".html", ".gif", ".json"});
  if (extension == ".html") return {{Purpose::kWatching, 20'000, 5'000'000}, engine::replay_page};
  if (extension == ".gif") return {{Purpose::kWatching, 3'000, 10'000'000}, engine::animation_of};
  return {{Purpose::kData, 1'000'000, 30'000'000}, engine::episode_data_of};
}

}  // namespace

ReplaySummary write_replay(const Config& config, const std::filesystem::path& file, const ReplayOptions& options) {
  if (options.episodes < 1 || options.episodes > kMaxEpisodes) {
    throw ConfigError(fmt::format("episodes must be from 1 to {}, not {}", kMaxEpisodes, options.episodes));
  }
  const Format format = format_of(file);
  engine::Settings settings = engine::read_settings(config);
  screen(settings);
  const engine::Job job(settings, {engine::Job::Scope::kOneShard});
  const engine::Recording recording = engine::record(settings, job.first_backend(), options, format.plan);
  engine::replace_file(file, format.encode(recording));
  return {static_cast<int>(recording.episodes.size()), recording.steps(), recording.notes, job.describe(1)};
}

}  // namespace shoal
