#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "engine/base/process.h"
#include "engine/base/scalars.h"
#include "engine/base/scratch_folder.h"
#include "engine/report/formats.h"
#include "engine/report/gif_encoder.h"
#include "engine/report/image.h"

namespace shoal::engine {
namespace {

namespace fs = std::filesystem;

constexpr int kSampledFrames = 24;   // for the palette
constexpr double kPauseAtEnd = 0.8;  // seconds

/// A picture's sizes, in pixels.
struct Layout {
  explicit Layout(const Recording& recording)
      : width(recording.options.size),
        view_height(to_int(recording.episodes.front().view.scaled_to(width).y)),
        unit(to_float(width) / 480),
        height(view_height + (recording.options.status_bar ? to_int(28 * unit) : 0)) {}

  int width, view_height;
  float unit;  // of the status bar's lengths
  int height;
};

std::string caption(const Recording& recording, const Episode& episode, int time) {
  std::string text = fmt::format("step {:<{}}   return:", time, std::to_string(episode.steps).size());
  for (std::size_t policy = 0; policy < recording.policies.size(); ++policy) {
    text += fmt::format(" {} {:<6.2f}", recording.policies[policy].name, episode.returns[policy][time]);
  }
  return text;
}

void add_status_bar(const Recording& recording, const Episode& episode, int time, Drawing& shapes) {
  const Layout layout(recording);
  const float top = to_float(layout.view_height), width = to_float(layout.width), unit = layout.unit;
  const float height = to_float(layout.height) - top;
  const auto strip = [&](float across, float down, Colour colour) {
    shapes.push_back(Shape::polygon({{0, top}, {across, top}, {across, top + down}, {0, top + down}}, colour));
  };
  strip(width, height, recording.themed({7, 12, 25}));
  strip(width * to_float(time) / to_float(episode.steps), 2 * unit, recording.themed(colours::kGrey));
  const std::string text = caption(recording, episode, time);
  shapes.push_back(Shape::label_from({10 * unit, top + height / 2 + unit},
                                     std::min(13 * unit, (width - 20 * unit) / width_of(text)), text,
                                     recording.themed(colours::kWhite)));
}

std::vector<std::uint32_t> paint(const Recording& recording, const Episode& episode, int time) {
  const Layout layout(recording);
  Drawing shapes;
  const Lens lens(episode.view, {to_float(layout.width), to_float(layout.view_height)});
  for (const Shape& shape : episode.drawings[time]) shapes.push_back(lens.project(shape));
  if (recording.options.status_bar) add_status_bar(recording, episode, time, shapes);
  return paint_image(layout.width, layout.height, recording.background(), shapes);
}

fs::path frame_of(const fs::path& file, int number) {
  return file.parent_path() / fmt::format("{}-{:05}.png", file.stem().string(), number);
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
        counts[over(rgb_of(recording.background()), shape.colour)] += kPixelsOfShape;
    }
  }
  return counts;
}

}  // namespace

std::string gif_of(const Recording& recording) {
  const Layout layout(recording);
  Palette palette(survey_colours(recording), GifEncoder::kMaxColours);
  GifEncoder gif(layout.width, layout.height, palette.colours());
  const double seconds = 1 / recording.steps_per_second();
  for (const Episode& episode : recording.episodes) {
    for (int time = 0; time <= episode.steps; ++time) {
      const double shown = time < episode.steps ? seconds : std::max(seconds, kPauseAtEnd);
      gif.add_frame(palette.match(paint(recording, episode, time)), static_cast<int>(std::lround(100 * shown)));
    }
  }
  return std::move(gif).finish();
}

void write_frames(const Recording& recording, const fs::path& file) {
  for (int number = 0; const Episode& episode : recording.episodes) {
    for (int time = 0; time <= episode.steps; ++time)
      write_png(frame_of(file, number++), recording.options.size, paint(recording, episode, time));
  }
}

void write_video(const Recording& recording, const fs::path& file) {
  const ScratchFolder scratch(file);
  write_frames(recording, scratch / "frame.png");
  std::string folder;  // as ffmpeg's pattern takes it
  for (const char character : (scratch / "").string()) folder.append(character == '%' ? 2 : 1, character);
  const fs::path video = scratch / "video.mp4";
  // Players want this pixel format, and it wants even sides.
  if (run_program({"ffmpeg", "-loglevel", "error", "-framerate", format_real(recording.steps_per_second()), "-i",
                   folder + "frame-%05d.png", "-vf", "scale=ceil(iw/2)*2:ceil(ih/2)*2", "-pix_fmt", "yuv420p",
                   "-movflags", "+faststart", "-metadata", "comment=made by shoal", video}) != true)
    throw std::runtime_error(fmt::format("ffmpeg could not make {}; write .png frames in its place", file.string()));
  fs::rename(video, file);
}

void expect_no_frames(const fs::path& file) {
  const std::string start = file.stem().string() + "-";
  for (const fs::path& other : fs::directory_iterator(fs::absolute(file).parent_path())) {
    const std::string stem = other.stem();
    if (other.extension() == ".png" && stem.starts_with(start) && stem.size() == start.size() + 5 &&
        parse_count(stem.substr(start.size())))
      throw ConfigError(fmt::format("{} exists; remove the earlier frames, or choose another name", other.string()));
  }
}

void expect_ffmpeg() {
  if (!run_program({"ffmpeg", "-version"}))
    throw ConfigError("a video needs ffmpeg, which is not on PATH; install it, or write .gif or .png frames");
}

}  // namespace shoal::engine
