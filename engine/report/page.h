// Self-contained HTML: the files of page/, and the data that their scripts show.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

namespace shoal::engine {

using Json = nlohmann::json;

struct Recording;

/// What page/player.js plays.
Json player_data(const Recording& recording);

std::string replay_page(const Recording& recording);
std::string report_page(const Json& data);

/// Rounded so that it prints short.
Json with_digits(double value, int digits);
/// Quoted and escaped, with any invalid UTF-8 replaced.
std::string json_string(const std::string& text);

}  // namespace shoal::engine
