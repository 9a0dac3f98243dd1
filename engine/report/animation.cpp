#include <fmt/format.h>

#include <algorithm>

#include "engine/report/formats.h"
#include "engine/report/gif_encoder.h"
#include "engine/report/image.h"

namespace shoal::engine {
namespace {

constexpr int kWidth = 480;         // pixels, and the most that the view is high
constexpr int kCaptionHeight = 28;  // below the view
constexpr float kCaptionText = 13;
constexpr int kSampledFrames = 24;  // for the palette
constexpr int kPauseAtEnd = 80;     // centiseconds

int view_height_of(const Recording& recording) { return to_int(recording.episodes.front().view.scaled_to(kWidth).y); }

std::string caption(const Recording& recording, const Episode& episode, int time) {
  std::string text = fmt::format("step {:<{}}   return:", time, std::to_string(episode.steps).size());
  for (std::size_t policy = 0; policy < recording.policies.size(); ++policy) {
    text += fmt::format(" {} {:<6.2f}", recording.policies[policy].name, episode.returns[policy][time]);
  }
  return text;
}

std::vector<std::uint32_t> paint(const Recording& recording, const Episode& episode, int time) {
  const float top = to_float(view_height_of(recording));  // of the caption
  Drawing shapes;
  const Lens lens(episode.view, {kWidth, top});
  for (const Shape& shape : episode.drawings[time]) shapes.push_back(lens.project(shape));

  const auto strip = [&](float width, float height, Colour colour) {
    shapes.push_back(Shape::polygon({{0, top}, {width, top}, {width, top + height}, {0, top + height}}, colour));
  };
  strip(kWidth, kCaptionHeight, {7, 12, 25});
  strip(kWidth * to_float(time) / to_float(episode.steps), 2, colours::kGrey);
  const std::string text = caption(recording, episode, time);
  const float height = std::min(kCaptionText, (kWidth - 20) / kCharacterWidth / text.size());
  shapes.push_back(Shape::label_from({10, top + kCaptionHeight / 2.f + 1}, height, text, colours::kWhite));
  return paint_image(kWidth, view_height_of(recording) + kCaptionHeight, kBackground, shapes);
}

/// Some frames give the blends, and all the shapes their own colours, so that one seen only briefly keeps its own.
ColourCounts survey_colours(const Recording& recording) {
  constexpr int kPixelsOfShape = 16;
  const int stride = recording.steps() / kSampledFrames + 1;
  ColourCounts counts;
  int frame = 0;
  for (const Episode& episode : recording.episodes) {
    for (int time = 0; time <= episode.steps; ++time) {
      if (frame++ % stride == 0) count_colours(paint(recording, episode, time), counts);
      for (const Shape& shape : episode.drawings[time])
        counts[over(rgb_of(kBackground), shape.colour)] += kPixelsOfShape;
    }
  }
  return counts;
}

}  // namespace

std::string animation_of(const Recording& recording) {
  Palette palette(survey_colours(recording), GifEncoder::kMaxColours);
  GifEncoder gif(kWidth, view_height_of(recording) + kCaptionHeight, palette.colours());
  const int delay = (100 + recording.steps_per_second() / 2) / recording.steps_per_second();
  for (const Episode& episode : recording.episodes) {
    for (int time = 0; time <= episode.steps; ++time) {
      gif.add_frame(palette.match(paint(recording, episode, time)), time < episode.steps ? delay : kPauseAtEnd);
    }
  }
  return std::move(gif).finish();
}

}  // namespace shoal::engine
