#include "cpu/tile.h"

#include <algorithm>

#include "cpu/inputs.h"

namespace shoal::kernels::cpu {

namespace {

bool is_narrow(const Layer& layer) { return layer.width() < kRowPadding; }

void unpack_narrow(const Layer& layer, const float* parts, float* gradient) {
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

void unpack_wide(const Layer& layer, const float* from, float* gradient) {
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

}  // namespace

TransposedGradient::TransposedGradient(const NetworkShape& shape) : shape_(shape) {
  for (const Tower& tower : shape.towers) {
    offsets_.emplace_back();
    for (const Layer& layer : tower.layers) {
      offsets_.back().push_back(size_);
      const int row = is_narrow(layer) ? layer.width() * kDotParts : padded(layer.width());
      size_ += round_up((layer.inputs + 1) * row, 16);  // whole cache lines
    }
  }
}

void TransposedGradient::unpack(Net net, const float* sums, float* gradient) const {
  for (std::size_t depth = 0; depth < offsets_[net].size(); ++depth) {
    const Layer& layer = shape_.towers[net].layers[depth];
    const float* from = sums + offsets_[net][depth];
    is_narrow(layer) ? unpack_narrow(layer, from, gradient) : unpack_wide(layer, from, gradient);
  }
}

Tile::Tile(Backend& backend, const NetworkShape& shape, const float* parameters)
    : shape_(shape), parameters_(parameters) {
  const auto make = [&](int width) { return Buffer<float>(backend, std::size_t{kTileSamples} * padded(width)); };
  for (const Layer& layer : shape.towers.back().layers) activations_.push_back(make(layer.inputs + 1));
  activations_.push_back(make(shape.towers[kActor].layers.back().width()));
  by_sample_ = make(shape.widest);
}

void Tile::gather(const Inputs& inputs, std::span<const int> rows) {
  const std::size_t stride = inputs.stride;
  float* to = by_sample_.data();
  detail::vectorized([=] {
    for (const int row : rows) {
      for (int i = 0; i < inputs.observation_size; i += 16) __builtin_prefetch(inputs.observation(row) + i);
      __builtin_prefetch(inputs.observation(row) + inputs.observation_size - 1);
    }
    for (std::size_t sample = 0; sample < rows.size(); ++sample) gather_row(inputs, rows[sample], to + sample * stride);
  });
  // What an earlier tile left here would depend on the thread, and a NaN in it would survive a product with zero.
  std::fill(to + samples_ * stride, to + padded(samples_) * stride, 0.f);
  transpose(to, stride, activations_[0].data(), kTileSamples, padded(samples_), inputs.stride);
}

float* Tile::forward(Net net, const Inputs& inputs, std::span<const int> rows) {
  samples_ = static_cast<int>(rows.size());
  gather(inputs, rows);
  const std::vector<Layer>& layers = shape_.towers[net].layers;
  for (std::size_t depth = 0; depth < layers.size(); ++depth) {
    const Layer& layer = layers[depth];
    float* outputs = activations_[depth + 1].data();
    multiply({layer.outputs, padded(samples_), layer.inputs, parameters_ + layer.weights, layer.stride(), 1,
              activations_[depth].data(), kTileSamples, outputs, kTileSamples, Product::kRowBias,
              parameters_ + layer.biases});
    for (std::ptrdiff_t k = layer.outputs; k < layer.width(); ++k) {
      std::fill_n(outputs + k * kTileSamples, kTileSamples, parameters_[layer.biases + k]);
    }
    if (depth + 1 < layers.size()) activate(shape_.activation, outputs, layer.outputs * kTileSamples);
  }
  return activations_.back().data();
}

void Tile::backward(Net net, const TransposedGradient& layout, float* sums, bool accumulate) {
  const std::vector<Layer>& layers = shape_.towers[net].layers;
  for (std::size_t depth = layers.size(); depth-- > 0;) {
    const Layer& layer = layers[depth];
    const int width = padded(layer.width());
    float* deltas = activations_[depth + 1].data();
    float* own = sums + layout.offset(net, depth);
    float* inputs = activations_[depth].data();
    std::fill_n(inputs + std::ptrdiff_t{layer.inputs} * kTileSamples, kTileSamples, 1.f);
    if (is_narrow(layer)) {
      clear_spare_columns(inputs, layer.inputs, samples_);
      clear_spare_columns(deltas, layer.width(), samples_);
      dot_rows(inputs, layer.inputs + 1, deltas, layer.width(), own, accumulate);
    } else {
      transpose(deltas, kTileSamples, by_sample_.data(), width, width, padded(samples_));
      multiply({layer.inputs + 1, width, samples_, inputs, kTileSamples, 1, by_sample_.data(), width, own, width,
                accumulate ? Product::kAccumulate : Product::kZero});
    }
    if (depth == 0) break;
    multiply({layer.inputs, padded(samples_), layer.outputs, parameters_ + layer.weights, 1, layer.stride(), deltas,
              kTileSamples, inputs, kTileSamples, Product::kZero, nullptr, shape_.activation});
  }
}

}  // namespace shoal::kernels::cpu
