#include "engine/report/palette.h"

#include <algorithm>
#include <cmath>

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

}  // namespace shoal::engine
