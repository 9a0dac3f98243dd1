#pragma once

#include <cstdint>
#include <map>
#include <unordered_map>
#include <vector>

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

}  // namespace shoal::engine
