#include "engine/report/gif_encoder.h"

#include <gif_lib.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <stdexcept>

namespace shoal::engine {
namespace {

/// Squared, and weighted roughly as the eye does.
int distance(std::uint32_t a, std::uint32_t b) {
  const auto gap = [&](int shift) { return static_cast<int>(a >> shift & 255) - static_cast<int>(b >> shift & 255); };
  return 3 * gap(16) * gap(16) + 4 * gap(8) * gap(8) + 2 * gap(0) * gap(0);
}

/// Calls `visit(colour, count)` for each run of equal pixels. Most pixels lie in long ones.
void for_each_run(const std::vector<std::uint32_t>& pixels, const auto& visit) {
  for (auto begin = pixels.begin(); begin != pixels.end();) {
    const auto end = std::find_if(begin, pixels.end(), [&](std::uint32_t pixel) { return pixel != *begin; });
    visit(*begin, end - begin);
    begin = end;
  }
}

constexpr int kIndexBits = 7;
constexpr std::uint8_t kUnchanged = GifEncoder::kMaxColours;

int append(GifFileType* gif, const GifByteType* bytes, int count) noexcept {
  try {
    static_cast<std::string*>(gif->UserData)->append(reinterpret_cast<const char*>(bytes), count);
    return count;
  } catch (const std::exception&) {  // it must not unwind through C
    return 0;
  }
}

[[noreturn]] void fail(int error) {
  const char* reason = GifErrorString(error);
  throw std::runtime_error(std::string("cannot encode the GIF: ") + (reason != nullptr ? reason : "unknown error"));
}

}  // namespace

void count_colours(const std::vector<std::uint32_t>& pixels, ColourCounts& counts) {
  for_each_run(pixels, [&](std::uint32_t colour, std::ptrdiff_t count) { counts[colour] += count; });
}

Palette::Palette(const ColourCounts& counts, std::size_t size) {
  struct Candidate {
    std::uint32_t colour;
    double weight;  // grows more slowly than the count, so that a small bright shape can outbid a large dull one
    int error = 1 << 20;
  };
  std::vector<Candidate> candidates;
  for (const auto& [colour, count] : counts) candidates.push_back({colour, std::pow(static_cast<double>(count), 0.75)});
  while (colours_.size() < std::min(size, candidates.size())) {
    const auto loss = [](const Candidate& each) { return each.weight * each.error; };
    colours_.push_back(std::ranges::max_element(candidates, {}, loss)->colour);
    for (Candidate& each : candidates) each.error = std::min(each.error, distance(each.colour, colours_.back()));
  }
}

std::vector<std::uint8_t> Palette::match(const std::vector<std::uint32_t>& pixels) {
  std::vector<std::uint8_t> indices;
  indices.reserve(pixels.size());
  for_each_run(pixels, [&](std::uint32_t colour, std::ptrdiff_t count) {
    indices.insert(indices.end(), count, nearest(colour));
  });
  return indices;
}

std::uint8_t Palette::nearest(std::uint32_t colour) {
  const auto [entry, is_new] = known_.try_emplace(colour);
  if (is_new) {
    const auto best =
        std::ranges::min_element(colours_, {}, [&](std::uint32_t each) { return distance(each, colour); });
    entry->second = static_cast<std::uint8_t>(best - colours_.begin());
  }
  return entry->second;
}

void GifEncoder::Close::operator()(GifFileType* gif) const { EGifCloseFile(gif, nullptr); }

void GifEncoder::check(int status) const {
  if (status != GIF_OK) fail(gif_->Error);
}

GifEncoder::GifEncoder(int width, int height, const std::vector<std::uint32_t>& colours)
    : width_(width), height_(height), shown_(static_cast<std::size_t>(width) * height, kUnchanged) {
  int error = 0;
  gif_.reset(EGifOpen(&bytes_, append, &error));
  if (!gif_) fail(error);

  std::array<GifColorType, 1 << kIndexBits> entries{};
  std::ranges::transform(colours, entries.begin(), [](std::uint32_t colour) {
    return GifColorType{static_cast<GifByteType>(colour >> 16), static_cast<GifByteType>(colour >> 8),
                        static_cast<GifByteType>(colour)};
  });
  const ColorMapObject map{static_cast<int>(entries.size()), kIndexBits, false, entries.data()};
  EGifSetGifVersion(gif_.get(), true);
  check(EGifPutScreenDesc(gif_.get(), width, height, 8, 0, &map));

  constexpr std::string_view kLoopExtension = "NETSCAPE2.0";
  constexpr std::array<GifByteType, 3> kForEver{1, 0, 0};
  check(EGifPutExtensionLeader(gif_.get(), APPLICATION_EXT_FUNC_CODE));
  check(EGifPutExtensionBlock(gif_.get(), kLoopExtension.size(), kLoopExtension.data()));
  check(EGifPutExtensionBlock(gif_.get(), kForEver.size(), kForEver.data()));
  check(EGifPutExtensionTrailer(gif_.get()));
}

void GifEncoder::add_frame(std::vector<std::uint8_t> pixels, int centiseconds) {
  // A frame needs a pixel, even where nothing changed.
  int left = width_ - 1, top = height_ - 1, right = 0, bottom = 0;
  for (int y = 0, at = 0; y < height_; ++y) {
    for (int x = 0; x < width_; ++x, ++at) {
      if (pixels[at] == shown_[at]) {
        pixels[at] = kUnchanged;
        continue;
      }
      shown_[at] = pixels[at];
      left = std::min(left, x);
      right = std::max(right, x);
      top = std::min(top, y);
      bottom = y;
    }
  }
  const int columns = std::max(right - left, 0) + 1;
  const int rows = std::max(bottom - top, 0) + 1;

  const GraphicsControlBlock control{DISPOSE_DO_NOT, false, centiseconds, kUnchanged};
  std::array<GifByteType, 4> extension{};
  EGifGCBToExtension(&control, extension.data());
  check(EGifPutExtension(gif_.get(), GRAPHICS_EXT_FUNC_CODE, extension.size(), extension.data()));
  check(EGifPutImageDesc(gif_.get(), left, top, columns, rows, false, nullptr));
  for (int y = top; y < top + rows; ++y) check(EGifPutLine(gif_.get(), &pixels[y * width_ + left], columns));
}

std::string GifEncoder::finish() && {
  gif_.reset();
  return std::move(bytes_);
}

}  // namespace shoal::engine
