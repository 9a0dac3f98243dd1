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

/// A GIF with a frame for each drawing, captioned with the step and the returns so far.
std::string animation_of(const Recording& recording);

/// The JSON of docs/watching.md. Each float is written with the fewest digits that give it back.
std::string episode_data_of(const Recording& recording);

/// The page for a run's own folder. It reads and replays less than `write_report` does, to take no noticeable time.
std::string run_report(const std::filesystem::path& folder, bool trust_plugin);

}  // namespace shoal::engine
