#include "kernels/fused/cpu/tile.h"

#include "kernels/device/cpu/cpu_queue.h"

namespace shoal::kernels::cpu {
namespace {

bool is_narrow(const Linear& layer) { return layer.width() < kRowPadding; }

void unpack_narrow(const Linear& layer, const float* parts, float* gradient) {
  detail::vectorized([&] {
    for (int out = 0; out < layer.width(); ++out) {
      for (int in = 0; in <= layer.inputs; ++in, parts += kDotParts) {
        const float sum = detail::sum_lanes(detail::load_lanes(parts) + detail::load_lanes(parts + kLanes));
        if (in == layer.inputs) {
          gradient[layer.biases + out] = sum;
        } else if (out < layer.outputs) {
          gradient[layer.weights + out * layer.stride() + in] = sum;
        }
      }
    }
  });
}

void unpack_wide(const Linear& layer, const float* from, float* gradient) {
  float* to = gradient + layer.weights;
  const std::ptrdiff_t width = padded(layer.width());
  const std::ptrdiff_t stride = layer.stride();
  const int whole_inputs = layer.inputs / kLanes * kLanes;
  const int whole_outputs = layer.outputs / kLanes * kLanes;
  transpose(from, width, to, stride, whole_inputs, whole_outputs);
  for (int out = 0; out < layer.outputs; ++out) {
    for (int in = out < whole_outputs ? whole_inputs : 0; in < layer.inputs; ++in)
      to[out * stride + in] = from[in * width + out];
  }
  std::copy_n(from + layer.inputs * width, layer.width(), gradient + layer.biases);
}

/// Zeros the columns past the samples, where an earlier tile may have left anything.
void clear_spare_columns(float* rows, int count, int samples) {
  for (std::ptrdiff_t row = 0; row < count && samples < kTileSamples; ++row) {
    std::fill(rows + row * kTileSamples + samples, rows + (row + 1) * kTileSamples, 0.f);
  }
}

/// The usual inputs, which are observations of floats alone, go straight to [feature][sample]. Spare samples repeat the
/// last.
void gather_floats(const Inputs& inputs, std::span<const int> rows, float* to) {
  detail::vectorized([=, values = inputs.observations.floats(), normalizer = inputs.normalizer,
                      size = std::ptrdiff_t{inputs.observation_size}] {
    for (std::size_t first = 0; first < rows.size(); first += kLanes) {
      const float* from[kLanes];
      repeat<kLanes>([&](int lane) { from[lane] = values + rows[std::min(first + lane, rows.size() - 1)] * size; });
      for (std::ptrdiff_t done = 0; done < size; done += kLanes) {
        const std::ptrdiff_t column = std::min(done, size - kLanes);  // the last block overlaps the one before
        const auto mean = detail::load_lanes(normalizer.mean + column);
        const auto scale = detail::load_lanes(normalizer.scale + column);
        float block[kLanes][kLanes];
        repeat<kLanes>([&](int lane) {
          store(block[lane], normalizer.apply(detail::load_lanes(from[lane] + column), mean, scale));
        });
        detail::transpose_block(block[0], kLanes, to + column * kTileSamples + first, kTileSamples);
      }
    }
  });
}

}  // namespace

bool TileLayout::fits(const Net& net) {
  return net.is_mlp() &&
         std::ranges::all_of(net.layers, [](const auto& layer) { return bool(as_fast(layer.activation)); });
}

TileLayout::TileLayout(const NetworkShape& shape) {
  auto add = [&, index = 0](const Linear& layer, std::optional<FastActivation> activation) mutable {
    nets.back().push_back({layer, activation, size, index++});
    const int row = is_narrow(layer) ? layer.width() * kDotParts : padded(layer.width());
    size += round_up((layer.inputs + 1) * row, 16);  // whole cache lines
  };
  for (const Net& net : shape.nets) {
    if (!fits(net)) break;
    nets.emplace_back();
    for (const LayerShape& layer : net.layers) add(layer.linears[0], as_fast(layer.activation));
    add(net.head, {});
  }
}

void TileLayout::unpack(int net, const float* sums, float* gradient) const {
  for (const TileLayer& layer : nets[net])
    (is_narrow(layer) ? unpack_narrow : unpack_wide)(layer, sums + layer.sums, gradient);
}

void TileLayout::clear(int net, float* sums) const {
  std::fill(sums + nets[net].front().sums, sums + (net + 1 < std::ssize(nets) ? nets[net + 1].front().sums : size),
            0.f);
}

Tile::Tile(Backend backend, const TileLayout& layout, int widest, const float* parameters)
    : layout_(layout),
      parameters_(parameters),
      may_round_(backend.queue.may_round()),
      by_sample_(backend, std::max(std::size_t{kTileSamples} * widest, paired_size(kTileSamples, widest))) {
  std::vector<int> widths;  // by depth: the largest width in any net
  for (const std::vector<TileLayer>& layers : layout.nets) {
    widths.resize(std::max(widths.size(), layers.size() + 1));
    for (std::size_t depth = 0; depth < layers.size(); ++depth)
      widths[depth] = std::max(widths[depth], layers[depth].inputs + 1);
    widths[layers.size()] = std::max(widths[layers.size()], layers.back().width());
    for (const TileLayer& layer : layers) {
      rounded_.push_back({{backend, rounds(layer) ? paired_left_size(layer.outputs, layer.inputs) : 0}});
      rounded_.push_back({{backend, rounds(layer) ? paired_left_size(layer.inputs, layer.outputs) : 0}});
    }
  }
  for (const int width : widths) activations_.emplace_back(backend, std::size_t{kTileSamples} * padded(width));
}

void Tile::multiply_weights(const TileLayer& layer, Pass pass, const Product& product) {
  if (!rounds(layer)) return multiply(product);
  RoundedWeights& own = rounded_[2 * layer.index + pass];
  if (own.factor.data == nullptr) own.factor = pair_left(product.a, product.rows, product.depth, own.pairs.data());
  multiply_rounded(product, {.a = own.factor});
}

void Tile::gather(const Inputs& inputs, std::span<const int> rows) {
  if (inputs.observations.are_floats() && inputs.observation_size >= kLanes && inputs.ids + inputs.state_size == 0) {
    for (const int row : rows) inputs.prefetch(row);
    return gather_floats(inputs, rows, activations_[0].data());
  }
  const std::size_t stride = inputs.stride;
  float* to = by_sample_.data();
  detail::vectorized([=] {
    for (const int row : rows) inputs.prefetch(row);
    for (std::size_t sample = 0; sample < rows.size(); ++sample) inputs.write_row(rows[sample], to + sample * stride);
  });
  // What an earlier tile left here would depend on the thread, and a NaN in it would survive a product with zero.
  std::fill(to + samples_ * stride, to + padded(samples_) * stride, 0.f);
  transpose(to, stride, activations_[0].data(), kTileSamples, padded(samples_), inputs.stride);
}

float* Tile::forward(int net, const Inputs& inputs, std::span<const int> rows) {
  samples_ = static_cast<int>(rows.size());
  gather(inputs, rows);
  const std::vector<TileLayer>& layers = layout_.nets[net];
  for (std::size_t depth = 0; depth < layers.size(); ++depth) {
    const TileLayer& layer = layers[depth];
    float* outputs = activations_[depth + 1].data();
    multiply_weights(layer, kForward,
                     {.rows = layer.outputs,
                      .columns = padded(samples_),
                      .depth = layer.inputs,
                      .a = {parameters_ + layer.weights, layer.stride(), 1},
                      .b = {activations_[depth].data(), kTileSamples},
                      .c = {outputs, kTileSamples},
                      .start = Product::kRowBias,
                      .row_bias = parameters_ + layer.biases});
    for (std::ptrdiff_t k = layer.outputs; k < layer.width(); ++k) {
      std::fill_n(outputs + k * kTileSamples, kTileSamples, parameters_[layer.biases + k]);
    }
    if (layer.activation == FastActivation::kTanh && rounds(layer)) {
      rough_tanh(outputs, layer.outputs * kTileSamples);
    } else if (layer.activation) {
      activate(*layer.activation, outputs, layer.outputs * kTileSamples);
    }
  }
  return activations_[layers.size()].data();
}

float* Tile::zero_outputs(int net) {
  float* outputs = activations_[layout_.nets[net].size()].data();
  std::fill_n(outputs, layout_.nets[net].back().width() * kTileSamples, 0.f);
  return outputs;
}

void Tile::backward(int net, float* sums, bool accumulate) {
  const std::vector<TileLayer>& layers = layout_.nets[net];
  for (std::size_t depth = layers.size(); depth-- > 0;) {
    const TileLayer& layer = layers[depth];
    const int width = padded(layer.width());
    float* grad_y = activations_[depth + 1].data();
    float* own = sums + layer.sums;
    float* inputs = activations_[depth].data();
    std::fill_n(inputs + std::ptrdiff_t{layer.inputs} * kTileSamples, kTileSamples, 1.f);
    if (is_narrow(layer)) {
      clear_spare_columns(inputs, layer.inputs, samples_);
      clear_spare_columns(grad_y, layer.width(), samples_);
      dot_rows(inputs, layer.inputs + 1, grad_y, layer.width(), own, accumulate);
    } else {
      const Product product{.rows = layer.inputs + 1,
                            .columns = width,
                            .depth = samples_,
                            .a = {inputs, kTileSamples, 1},
                            .b = {by_sample_.data(), width},
                            .c = {own, width},
                            .start = accumulate ? Product::kAccumulate : Product::kZero};
      if (rounds(layer)) {
        auto* pairs = reinterpret_cast<std::uint32_t*>(by_sample_.data());
        pair_transposed({grad_y, kTileSamples}, samples_, width, pairs);
        multiply_rounded(product, {.b = pairs});
      } else {
        transpose(grad_y, kTileSamples, by_sample_.data(), width, width, padded(samples_));
        multiply(product);
      }
    }
    if (depth == 0) break;
    multiply_weights(layer, kBackward,
                     {.rows = layer.inputs,
                      .columns = padded(samples_),
                      .depth = layer.outputs,
                      .a = {parameters_ + layer.weights, 1, layer.stride()},
                      .b = {grad_y, kTileSamples},
                      .c = {inputs, kTileSamples},
                      .chain = layers[depth - 1].activation});
  }
}

}  // namespace shoal::kernels::cpu
