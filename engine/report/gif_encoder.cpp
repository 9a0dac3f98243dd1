#include "engine/report/gif_encoder.h"

#include <gif_lib.h>

#include <algorithm>
#include <array>
#include <stdexcept>

namespace shoal::engine {
namespace {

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
