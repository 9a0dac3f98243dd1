#include <fmt/format.h>
#include <shoal/replay.h>

#include "engine/base/files.h"
#include "engine/cluster/job.h"
#include "engine/report/formats.h"
#include "engine/report/rollouts.h"
#include "engine/train/ownership.h"
#include "engine/train/screening.h"

namespace shoal {
namespace {

namespace fs = std::filesystem;
using engine::Recording;
using Purpose = engine::RecordingPlan::Purpose;

struct Format {
  engine::RecordingPlan plan;
  void (*write)(const Recording&, const fs::path&);
};

template <std::string (*kEncode)(const Recording&)>
void write_encoded(const Recording& recording, const fs::path& file) {
  engine::replace_file(file, kEncode(recording));
}

Format format_of(const std::string& extension) {
  constexpr engine::RecordingPlan kPictures{Purpose::kWatching, 3'000, 10'000'000};
  if (extension == ".html") return {{Purpose::kWatching, 20'000, 5'000'000}, write_encoded<engine::replay_page>};
  if (extension == ".gif") return {kPictures, write_encoded<engine::gif_of>};
  if (extension == ".png") return {kPictures, engine::write_frames};
  if (extension == ".mp4") return {kPictures, engine::write_video};
  return {{Purpose::kData, 1'000'000, 30'000'000}, write_encoded<engine::episode_data_of>};
}

void expect_sound(const ReplayOptions& options, const std::string& extension) {
  const auto expect_within = [](const char* name, auto value, auto least, auto most) {
    if (!(value >= least && value <= most))
      throw ConfigError(fmt::format("{} must be from {} to {}, not {}", name, least, most, value));
  };
  expect_within("episodes", options.episodes, 1, extension == ".npz" ? 100'000'000 : 10'000);
  expect_within("size", options.size, 64, 4096);
  if (options.speed != 0)
    expect_within("speed", options.speed, 0.1, extension == ".gif" ? 50 : 1000);  // as viewers play
  if (!options.fields.empty() && extension != ".npz")
    throw ConfigError("fields are for data; end the file's name with .npz");
}

}  // namespace

ReplaySummary write_replay(const Config& config, const fs::path& file, const ReplayOptions& options) {
  const std::string extension = engine::checked_extension(file, {".html", ".gif", ".mp4", ".png", ".npz", ".json"});
  expect_sound(options, extension);
  if (extension == ".png") engine::expect_no_frames(file);
  if (extension == ".mp4") engine::expect_ffmpeg();
  const engine::Settings settings = engine::read_settings(config);
  screen(settings);
  const engine::Job job(settings, {engine::Job::Scope::kOneShard});
  if (extension == ".npz") {
    ReplaySummary summary = write_rollouts(settings, job.first_backend(), options, file);
    summary.device = job.describe(1);
    return summary;
  }
  const Format format = format_of(extension);
  const Recording recording = engine::record(settings, job.first_backend(), options, format.plan);
  format.write(recording, file);
  return {static_cast<int>(recording.episodes.size()), recording.steps(), recording.notes, job.describe(1)};
}

}  // namespace shoal
