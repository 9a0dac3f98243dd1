#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

struct GifFileType;

namespace shoal::engine {

/// How many pixels have each colour, as 0xRRGGBB.
using ColourCounts = std::map<std::uint32_t, std::int64_t>;

void count_colours(const std::vector<std::uint32_t>& pixels, ColourCounts& counts);

/// A few colours that stand for many. They are picked and never averaged, so that flat areas keep theirs exactly.
/// The quantisers of giflib and Leptonica shift such colours, and libimagequant is under the GPL.
class Palette {
 public:
  /// `counts` is not empty, and `size` at most 256.
  Palette(const ColourCounts& counts, std::size_t size);

  const std::vector<std::uint32_t>& colours() const { return colours_; }
  /// The index of the nearest colour to each pixel.
  std::vector<std::uint8_t> match(const std::vector<std::uint32_t>& pixels);

 private:
  std::uint8_t nearest(std::uint32_t colour);

  std::vector<std::uint32_t> colours_;
  std::unordered_map<std::uint32_t, std::uint8_t> known_;
};

/// Makes a looping GIF in memory. Each frame holds only what changed.
class GifEncoder {
 public:
  static constexpr int kMaxColours = 127;  // and one index that leaves a pixel as it was

  /// `colours` are 0xRRGGBB.
  GifEncoder(int width, int height, const std::vector<std::uint32_t>& colours);
  GifEncoder(const GifEncoder&) = delete;
  GifEncoder& operator=(const GifEncoder&) = delete;

  /// `pixels` is [y][x] indices of colours.
  void add_frame(std::vector<std::uint8_t> pixels, int centiseconds);
  std::string finish() &&;

 private:
  struct Close {
    void operator()(GifFileType* gif) const;
  };

  void check(int status) const;

  int width_, height_;
  std::vector<std::uint8_t> shown_;
  std::string bytes_;
  std::unique_ptr<GifFileType, Close> gif_;  // closing it writes to `bytes_`
};

}  // namespace shoal::engine
