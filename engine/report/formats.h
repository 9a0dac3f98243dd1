// What recordings and reports are written as.
#pragma once

#include "engine/base/json.h"
#include "engine/report/recording.h"

namespace shoal::engine {

using Json = nlohmann::json;

/// What page/player.js plays.
Json player_data(const Recording& recording);

/// Self-contained HTML: the files of page/, and the data that their scripts show.
std::string replay_page(const Recording& recording);
std::string report_page(const Json& data);
std::string tournament_page(const Json& data);

/// Rounded so that it prints short.
Json with_digits(double value, int digits);

// These have a picture for each drawing, above a status bar with the step and the returns so far.

std::string gif_of(const Recording& recording);
/// Writes NAME-00000.png and so on, for a `file` of NAME.png.
void write_frames(const Recording& recording, const std::filesystem::path& file);
void write_video(const Recording& recording, const std::filesystem::path& file);

// These throw a ConfigError where the two above would fail, or replace a user's files.

void expect_no_frames(const std::filesystem::path& file);
void expect_ffmpeg();

/// The JSON of docs/watching.md. Each float is written with the fewest digits that give it back.
std::string episode_data_of(const Recording& recording);

/// The page for a run's own folder. It reads and replays less than `write_report` does, to take no noticeable time.
std::string run_report(const std::filesystem::path& folder, bool trust_plugin);

}  // namespace shoal::engine
