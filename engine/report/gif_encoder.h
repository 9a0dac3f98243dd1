#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

struct GifFileType;

namespace shoal::engine {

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
