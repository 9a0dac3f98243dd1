#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

#include "embedded.h"
#include "engine/report/formats.h"

namespace shoal::engine {
namespace {

using namespace embedded;

constexpr int kPictureSide = 8192;  // coordinates are whole numbers, which print short

/// Users' text reaches a page only as JSON, where no `<` is left to end the element that holds it.
std::string assemble(const Json& data, std::initializer_list<const char*> scripts) {
  std::string inert;
  for (const char character : dump_json(data)) character == '<' ? inert += "\\u003c" : inert += character;
  return fmt::format(fmt::runtime(page_html), fmt::arg("style", page_css), fmt::arg("data", inert),
                     fmt::arg("script", fmt::format("{}", fmt::join(scripts.begin(), scripts.end(), "\n"))));
}

std::string css_colour(Colour colour) { return fmt::format("#{:06x}{:02x}", rgb_of(colour), colour.opacity); }

/// [kind, 0xRRGGBBAA, size, x, y, x, y...], and then any text.
Json shape_data(const Shape& shape) {
  Json::array_t data{static_cast<int>(shape.kind), rgb_of(shape.colour) << 8 | shape.colour.opacity,
                     std::lround(shape.size)};
  for (const Vec2 point : shape.points) data.insert(data.end(), {std::lround(point.x), std::lround(point.y)});
  if (shape.kind == Shape::Kind::kText) data.emplace_back(shape.text);
  return data;
}

/// A shape that is as it was in the drawing before is written as 0.
Json drawings_data(const Episode& episode, const Lens& lens) {
  Json::array_t drawings, before;
  for (const Drawing& drawing : episode.drawings) {
    Json::array_t shapes;
    before.resize(drawing.size());
    for (std::size_t index = 0; index < drawing.size(); ++index) {
      Json shape = shape_data(lens.project(drawing[index]));
      shapes.push_back(shape == before[index] ? Json(0) : shape);
      before[index] = std::move(shape);
    }
    drawings.emplace_back(std::move(shapes));
  }
  return drawings;
}

Json episode_data(const Recording& recording, const Episode& episode) {
  const Vec2 size = episode.view.scaled_to(kPictureSide);
  Json data{{"steps", episode.steps}, {"ending", episode.ending_name()}, {"width", size.x}, {"height", size.y}};
  data["drawings"] = drawings_data(episode, Lens(episode.view, size));
  for (const std::vector<double>& returns : episode.returns) {
    Json::array_t values;
    for (const double value : returns) values.push_back(with_digits(value, 6));
    data["returns"].emplace_back(std::move(values));
  }
  for (std::size_t index = 0; index < recording.tracks.size(); ++index) {
    const Track& track = recording.tracks[index];
    Json::array_t values;
    for (const int word : episode.words[index])
      values.push_back(track.is_integer ? Json(word) : with_digits(track.value(word), 4));
    data["values"].emplace_back(std::move(values));
  }
  return data;
}

}  // namespace

Json with_digits(double value, int digits) {
  if (!std::isfinite(value)) return nullptr;
  if (value == std::trunc(value) && std::abs(value) < 1e15) return static_cast<std::int64_t>(value);
  const int places = digits - 1 - static_cast<int>(std::floor(std::log10(std::abs(value))));
  if (places < 0 || places > 22) return value;  // the power of ten would not be exact
  const double scale = std::pow(10.0, places);
  return std::round(value * scale) / scale;
}

Json player_data(const Recording& recording) {
  Json data{{"environment", recording.env.name},
            {"summary", recording.env.summary},
            {"greedy", recording.options.greedy},
            {"notes", recording.notes},
            {"background", css_colour(recording.background())},
            {"stepsPerSecond", recording.steps_per_second()}};
  for (const auto& [name, source] : recording.policies)
    data["policies"].push_back({{"name", name}, {"source", source}});
  for (const Track& track : recording.tracks) {
    data["tracks"].push_back({{"kind", track.kind_name()},
                              {"name", track.name},
                              {"firstTime", track.first_time()},
                              {"rows", track.rows},
                              {"columns", track.columns},
                              {"allRows", track.all_rows},
                              {"allColumns", track.all_columns}});
  }
  for (const Episode& episode : recording.episodes) data["episodes"].push_back(episode_data(recording, episode));
  return data;
}

std::string replay_page(const Recording& recording) {
  return assemble(player_data(recording), {common_js, picture_js, player_js, replay_js});
}

std::string tournament_page(const Json& data) { return assemble(data, {common_js, tournament_js}); }

std::string report_page(const Json& data) {
  return assemble(data, {common_js, picture_js, player_js, chart_js, report_js});
}

}  // namespace shoal::engine
