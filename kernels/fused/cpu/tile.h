// A cache-sized tile of samples on its way through all the layers of one MLP and back.
#pragma once

#include "kernels/device/cpu/bf16.h"
#include "kernels/nn/inputs.h"

namespace shoal::kernels::cpu {

struct TileLayer : Linear {
  std::optional<FastActivation> activation;  // none for the last
  int sums;                                  // offset in the transposed gradient
  int index;                                 // among the layers of all nets
};

/// The layers of a policy's nets, and their gradient as tiles sum it. There each layer is [inputs + 1][padded(width)],
/// whose last row is the biases'. Vectors then run along the outputs, so few inputs waste no lanes, and the biases need
/// no pass of their own. A layer with only a few outputs is [width][inputs + 1][kDotParts], with vectors along the
/// samples.
struct TileLayout {
  explicit TileLayout(const NetworkShape& shape);

  /// Whether the net's layers are all dense, with activations that tiles know.
  static bool fits(const Net& net);
  /// Writes one net's part of `sums` to `gradient`, in the layout of the parameters.
  void unpack(int net, const float* sums, float* gradient) const;
  /// Zeros one net's part of `sums`.
  void clear(int net, float* sums) const;

  std::vector<std::vector<TileLayer>> nets;  // with their heads, up to the first net that does not fit
  int size = 0;                              // of the gradient, without the loss terms, which are stored after it
};

/// Activations are [feature][sample], so vectors run across samples: weights need no repacking, narrow output layers
/// waste no lanes, and the loss is vectorised too. One thread uses a tile at a time.
class Tile {
 public:
  /// The layout must outlive it.
  Tile(Backend backend, const TileLayout& layout, int widest, const float* parameters);

  /// Call it whenever the parameters may have changed.
  void forget_weights() {
    for (RoundedWeights& each : rounded_) each.factor = {};
  }

  /// Gathers the inputs at `rows`, at most kTileSamples, and runs `net` on them.
  /// Returns [output][kTileSamples], where samples beyond the rows hold finite values.
  float* forward(int net, const Inputs& inputs, std::span<const int> rows);

  /// The same array, filled with zeros.
  float* zero_outputs(int net);

  /// Once the outputs are replaced by the loss's gradient, writes `net`'s part of `sums` or adds to it.
  void backward(int net, float* sums, bool accumulate);

 private:
  /// A layer's weights as the left factor of one pass. They are rounded on first use.
  struct RoundedWeights {
    Buffer<std::uint32_t> pairs;
    Product::Broadcast factor = {};
  };
  enum Pass { kForward, kBackward };

  /// The product's left factor is the layer's weights.
  void multiply_weights(const TileLayer& layer, Pass pass, const Product& product);
  void gather(const Inputs& inputs, std::span<const int> rows);
  bool rounds(const Linear& layer) const { return may_round_ && repays_rounding(layer); }

  const TileLayout& layout_;
  const float* parameters_;
  bool may_round_;
  int samples_ = 0;
  std::vector<Buffer<float>> activations_;  // by depth: a layer's inputs and a row of ones, or a net's outputs
  Buffer<float> by_sample_;                 // [sample][padded(width)]: inputs, or a layer's gradient
  std::vector<RoundedWeights> rounded_;     // [layer][Pass]
};

}  // namespace shoal::kernels::cpu
