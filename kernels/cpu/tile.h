// A cache-sized tile of samples on its way through all the layers of one MLP and back.
#pragma once

#include "backend.h"

namespace shoal::kernels::cpu {

/// Six AVX2 or three AVX-512 vectors. A layer of width 64 then takes 12 KB of the first-level cache.
inline constexpr int kTileSamples = 48;

/// Activations are [feature][sample], so vectors run across samples: weights need no repacking, narrow output layers
/// waste no lanes, and the loss is vectorised too. One thread uses a tile at a time.
class Tile {
 public:
  Tile(Backend& backend, const NetworkShape& shape, const float* parameters);

  /// Gathers the inputs at `rows`, at most kTileSamples, and runs `net` on them.
  /// Returns [output][kTileSamples], where samples beyond the rows hold finite values.
  float* forward(Net net, const Inputs& inputs, std::span<const int> rows);

  /// Once the outputs are replaced by the loss's derivatives, zero beyond the rows, writes `net`'s part of `gradient`
  /// or adds to it.
  void backward(Net net, float* gradient, bool accumulate);

 private:
  void gather(const Inputs& inputs, std::span<const int> rows);

  const NetworkShape& shape_;
  const float* parameters_;
  int samples_ = 0;
  std::vector<Buffer<float>> activations_;  // by layer, its inputs; last the outputs
  Buffer<float> inputs_by_sample_;          // [sample][padded(inputs)]
  Buffer<float> hidden_by_sample_;          // [sample][padded(width)]
  std::array<Buffer<float>, 2> deltas_;
};

}  // namespace shoal::kernels::cpu
