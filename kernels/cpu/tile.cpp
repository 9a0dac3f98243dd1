#include "cpu/tile.h"

#include <algorithm>

#include "cpu/dense.h"
#include "cpu/inputs.h"

namespace shoal::kernels::cpu {
namespace {

using detail::FloatLanes;
using detail::load_lanes;
using detail::store_lanes;
using detail::vectorized;

void sum_over_samples(const float* deltas, int features, int columns, float* sums, bool accumulate) {
  vectorized([=] {
    for (std::ptrdiff_t feature = 0; feature < features; ++feature) {
      FloatLanes total{};
      for (int column = 0; column < columns; column += kLanes) {
        total += load_lanes(deltas + feature * kTileSamples + column);
      }
      sums[feature] = (accumulate ? sums[feature] : 0) + detail::sum_lanes(total);
    }
  });
}

void scale_by_slope(Activation activation, const float* outputs, float* deltas, int features, int columns) {
  vectorized([=] {
    for (int row = 0; row < features * kTileSamples; row += kTileSamples) {
      for (int i = row; i < row + columns; i += kLanes) {
        store_lanes(deltas + i, load_lanes(deltas + i) * activation_slope(activation, load_lanes(outputs + i)));
      }
    }
  });
}

}  // namespace

Tile::Tile(Backend& backend, const NetworkShape& shape, const float* parameters)
    : shape_(shape), parameters_(parameters) {
  const auto make = [&](int width) { return Buffer<float>(backend, std::size_t{kTileSamples} * padded(width)); };
  for (const Layer& layer : shape.towers.back().layers) activations_.push_back(make(layer.inputs));
  activations_.push_back(make(shape.towers[kActor].layers.back().width()));
  inputs_by_sample_ = make(shape.towers.back().inputs());
  hidden_by_sample_ = make(shape.widest);
  deltas_ = {make(shape.widest), make(shape.widest)};
}

void Tile::gather(const Inputs& inputs, std::span<const int> rows) {
  const std::size_t stride = inputs.stride;
  float* to = inputs_by_sample_.data();
  const bool only_observes = shape_.agent_ids + shape_.state_size == 0;  // then the padding stays zero
  vectorized([=] {
    for (const int row : rows) {
      for (int i = 0; i < inputs.observation_size; i += 16) __builtin_prefetch(inputs.observation(row) + i);
      __builtin_prefetch(inputs.observation(row) + inputs.observation_size - 1);
    }
    for (std::size_t sample = 0; sample < rows.size(); ++sample) {
      if (only_observes) {
        normalize(inputs.normalizer, 0, inputs.observation(rows[sample]), inputs.observation_size,
                  to + sample * stride);
      } else {
        gather_row(inputs, rows[sample], to + sample * stride);
      }
    }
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

void Tile::backward(Net net, float* gradient, bool accumulate) {
  const int columns = padded(samples_);
  const std::vector<Layer>& layers = shape_.towers[net].layers;
  const float* deltas = activations_.back().data();
  for (std::size_t depth = layers.size(); depth-- > 0;) {
    const Layer& layer = layers[depth];
    const float* inputs = activations_[depth].data();
    if (depth > 0) transpose(inputs, kTileSamples, hidden_by_sample_.data(), layer.stride(), layer.stride(), columns);
    multiply({layer.outputs, layer.stride(), samples_, deltas, kTileSamples, 1,
              (depth > 0 ? hidden_by_sample_ : inputs_by_sample_).data(), layer.stride(), gradient + layer.weights,
              layer.stride(), accumulate ? Product::kAccumulate : Product::kZero});
    sum_over_samples(deltas, layer.width(), columns, gradient + layer.biases, accumulate);
    if (depth == 0) break;

    float* earlier = deltas_[depth % 2].data();
    multiply({layer.inputs, columns, layer.outputs, parameters_ + layer.weights, 1, layer.stride(), deltas,
              kTileSamples, earlier, kTileSamples, Product::kZero});
    scale_by_slope(shape_.activation, inputs, earlier, layer.inputs, columns);
    deltas = earlier;
  }
}

}  // namespace shoal::kernels::cpu
