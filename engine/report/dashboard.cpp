// The picture of an environment that has no `draw`: its state, actions and rewards as numbers and bars, beside a map of
// whatever state is made of points.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "engine/report/recording.h"

namespace shoal::engine {
namespace {

constexpr std::size_t kMostRows = 10;
constexpr std::size_t kMostCells = 4;  // in a row
constexpr std::size_t kLongestName = 32;
// In units of a text's height.
constexpr float kRowHeight = 3.2f, kCellWidth = 6, kMapSide = 22;
constexpr std::array kRowColours{colours::kBlue, colours::kYellow, colours::kGreen, colours::kPurple, colours::kRed};

bool holds_points(const Track& track) { return track.kind == Track::kState && track.columns == 2; }

class Dashboard {
 public:
  Dashboard(const Recording& recording, const Episode& episode) : recording_(recording), episode_(episode) {
    // State comes first, and gives way to actions and rewards where the rows run out.
    const std::vector<Track>& tracks = recording.tracks;
    const std::size_t others = tracks.size() - std::ranges::count(tracks, Track::kState, &Track::kind);
    const std::size_t state_rows = kMostRows - std::min(others, kMostRows / 2);
    for (std::size_t track = 0; track < tracks.size(); ++track) {
      if (rows_.size() < (tracks[track].kind == Track::kState ? state_rows : kMostRows)) add_row(track);
    }
  }

  Drawing draw(int time) const {
    Drawing drawing;
    const Vec2 corner{-kMapSide - 2, -kMapSide};
    if (!map_.is_empty()) {
      drawing.push_back(Shape::polygon({corner, {-2, corner.y}, {-2, 0}, {corner.x, 0}}, colours::kWhite.faded(0.06f)));
    }
    const Lens lens(map_.widened(0.05f).presentable(), {kMapSide, kMapSide});
    for (std::size_t place = 0; place < rows_.size(); ++place) {
      const Colour colour = kRowColours[place % kRowColours.size()];
      const Track& track = recording_.tracks[rows_[place].track];
      const std::span<const int> words = recording_.frame(episode_, rows_[place].track, time);
      draw_row(rows_[place], words, -0.5f - kRowHeight * place, colour, drawing);
      for (std::size_t word = 0; holds_points(track) && word < words.size(); word += 2) {
        const Vec2 at = lens.project(std::bit_cast<Vec2>(std::array{words[word], words[word + 1]}));
        drawing.push_back(Shape::circle({corner.x + at.x, -at.y}, track.rows > 32 ? 0.25f : 0.5f, colour));
      }
    }
    std::erase_if(drawing, [](const Shape& shape) { return !shape.is_drawable(); });
    return drawing;
  }

 private:
  struct Row {
    std::size_t track;
    double largest = 0;  // magnitude, in the episode
  };

  void add_row(std::size_t index) {
    const Track& track = recording_.tracks[index];
    const std::vector<int>& words = episode_.words[index];
    Row& row = rows_.emplace_back(Row{index});
    for (const int word : words) row.largest = std::fmax(row.largest, std::abs(track.value(word)));
    for (std::size_t word = 0; holds_points(track) && word < words.size(); word += 2) {
      map_.take_in(std::bit_cast<Vec2>(std::array{words[word], words[word + 1]}));
    }
  }

  void draw_row(const Row& row, std::span<const int> words, float top, Colour colour, Drawing& drawing) const {
    const Track& track = recording_.tracks[row.track];
    const std::string name = track.name.substr(0, kLongestName);
    drawing.push_back(Shape::label_from({0, top}, 0.9f, fmt::format("{}: {}", track.kind_name(), name), colour));
    for (std::size_t cell = 0; cell < kMostCells; ++cell) {
      const Vec2 centre{kCellWidth * (cell + 0.5f), top - 1.4f};
      const Vec2 reach{kCellWidth / 2 - 0.8f, 0};
      const Colour slot = colours::kWhite.faded(cell < track.frame_size() ? 0.07f : 0);
      drawing.push_back(Shape::line(centre - reach, centre + reach, 1.3f, slot));
      if (cell >= words.size()) continue;
      const double value = track.value(words[cell]);
      const auto share = static_cast<float>(value != 0 ? value / row.largest : 0);
      drawing.push_back(Shape::line(centre, centre + reach * share, 1.3f, colour.faded(value != 0 ? 0.3f : 0)));
      drawing.push_back(
          Shape::label(centre, 0.9f, fmt::format("{:.{}g}", value, track.is_integer ? 8 : 3), colours::kWhite));
    }
  }

  const Recording& recording_;
  const Episode& episode_;
  std::vector<Row> rows_;
  Box map_;
};

}  // namespace

void draw_dashboard(const Recording& recording, Episode& episode) {
  const Dashboard dashboard(recording, episode);
  for (int time = 0; time <= episode.steps; ++time) episode.drawings.push_back(dashboard.draw(time));
}

std::int64_t dashboard_values(const std::vector<Track>& tracks) {
  constexpr std::int64_t kValuesInRow = 160, kValuesInPoint = 5;
  std::int64_t values = kValuesInRow * std::min<std::int64_t>(std::ssize(tracks), kMostRows);
  for (const Track& track : tracks) values += holds_points(track) ? kValuesInPoint * track.rows : 0;
  return values;
}

}  // namespace shoal::engine
