// A cache-sized tile of samples on its way through all the layers of one MLP and back.
#pragma once

#include "kernels/device/cpu/matmul.h"
#include "kernels/nn/inputs.h"

namespace shoal::kernels::cpu {

struct TileLayer : Linear {
  std::optional<FastActivation> activation;  // none for the last
};

using TileLayers = std::vector<TileLayer>;

/// A net's layers, its head included. Empty unless they are all dense, with activations that the tile knows.
TileLayers tile_layers(const Net& net);

/// A gradient as tiles sum it: each layer is [inputs + 1][padded(width)], whose last row is the biases'. Vectors then
/// run along the outputs, so few inputs waste no lanes, and the biases need no pass of their own. A layer with only a
/// few outputs is [width][inputs + 1][kDotParts], with vectors along the samples.
class TransposedGradient {
 public:
  explicit TransposedGradient(const NetworkShape& shape);

  /// Without the loss terms, which are stored after it.
  int size() const { return size_; }
  int offset(int net, std::size_t depth) const { return offsets_[net][depth]; }
  /// Writes one net's part of `sums` to `gradient`, in the layout of the parameters.
  void unpack(int net, const float* sums, float* gradient) const;

 private:
  std::vector<TileLayers> nets_;
  std::vector<std::vector<int>> offsets_;
  int size_ = 0;
};

/// Activations are [feature][sample], so vectors run across samples: weights need no repacking, narrow output layers
/// waste no lanes, and the loss is vectorised too. One thread uses a tile at a time.
class Tile {
 public:
  Tile(Backend backend, const NetworkShape& shape, const float* parameters);

  /// Gathers the inputs at `rows`, at most kTileSamples, and runs `net` on them.
  /// Returns [output][kTileSamples], where samples beyond the rows hold finite values.
  float* forward(int net, const Inputs& inputs, std::span<const int> rows);

  /// Once the outputs are replaced by the loss's gradient, writes `net`'s part of `sums` or adds to it.
  void backward(int net, const TransposedGradient& layout, float* sums, bool accumulate);

 private:
  void gather(const Inputs& inputs, std::span<const int> rows);

  const float* parameters_;
  int samples_ = 0;
  std::vector<TileLayers> nets_;
  std::vector<Buffer<float>> activations_;  // by depth: a layer's inputs and a row of ones, or a net's outputs
  Buffer<float> by_sample_;                 // [sample][padded(width)]: inputs, or a layer's gradient
};

}  // namespace shoal::kernels::cpu
