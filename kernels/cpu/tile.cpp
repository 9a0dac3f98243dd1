#include "cpu/tile.h"

#include <algorithm>

#include "cpu/dense.h"

namespace shoal::kernels::cpu {
namespace {

using detail::FloatLanes;
using detail::load_lanes;
using detail::store_lanes;
using detail::vectorized;

/// Both counts are multiples of kLanes.
void transpose(const float* from, std::size_t from_stride, float* to, std::size_t to_stride, int rows, int columns) {
  vectorized([=] {
    for (int row = 0; row < rows; row += kLanes) {
      for (int column = 0; column < columns; column += kLanes) {
        detail::transpose_block(from + row * from_stride + column, from_stride, to + column * to_stride + row,
                                to_stride);
      }
    }
  });
}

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

Tile::Tile(Backend& backend, const NetworkShape& shape, ModelView model) : shape_(shape), model_(model) {
  const auto make = [&](int width) { return Buffer<float>(backend, std::size_t{kTileSamples} * padded(width)); };
  for (const Layer& layer : shape.layers[kActor]) activations_.push_back(make(layer.inputs));
  activations_.push_back(make(shape.heads.total));
  inputs_by_sample_ = make(shape.observation_size);
  hidden_by_sample_ = make(shape.widest);
  deltas_ = {make(shape.widest), make(shape.widest)};
}

void Tile::gather(const float* observations, std::span<const int> rows) {
  const int size = shape_.observation_size;
  const std::size_t stride = padded(size);
  float* inputs = inputs_by_sample_.data();
  vectorized([=, normalizer = model_.normalizer] {
    for (const std::size_t row : rows) {
      for (int i = 0; i < size; i += 16) __builtin_prefetch(observations + row * size + i);
      __builtin_prefetch(observations + row * size + size - 1);
    }
    for (std::size_t sample = 0; sample < rows.size(); ++sample) {
      const float* from = observations + static_cast<std::size_t>(rows[sample]) * size;
      float* to = inputs + sample * stride;
      if (size < kLanes) {
        for (int i = 0; i < size; ++i) to[i] = normalizer.apply(from[i], i);
        continue;
      }
      for (int done = 0; done < size; done += kLanes) {
        const int i = std::min(done, size - kLanes);  // the last vector overlaps the one before
        store_lanes(to + i, normalizer.apply(load_lanes(from + i), load_lanes(normalizer.mean + i),
                                             load_lanes(normalizer.scale + i)));
      }
    }
  });
  // What an earlier tile left here would depend on the thread, and a NaN in it would survive a product with zero.
  std::fill(inputs + samples_ * stride, inputs + padded(samples_) * stride, 0.f);
  transpose(inputs, stride, activations_[0].data(), kTileSamples, padded(samples_), padded(size));
}

float* Tile::forward(Net net, const float* observations, std::span<const int> rows) {
  samples_ = static_cast<int>(rows.size());
  gather(observations, rows);
  const std::vector<Layer>& layers = shape_.layers[net];
  for (std::size_t depth = 0; depth < layers.size(); ++depth) {
    const Layer& layer = layers[depth];
    float* outputs = activations_[depth + 1].data();
    multiply({layer.outputs, padded(samples_), layer.inputs, model_.parameters + layer.weights, layer.stride(), 1,
              activations_[depth].data(), kTileSamples, outputs, kTileSamples, Product::kRowBias,
              model_.parameters + layer.biases});
    if (depth + 1 < layers.size()) activate(shape_.activation, outputs, layer.outputs * kTileSamples);
  }
  return activations_.back().data();
}

void Tile::backward(Net net, float* gradient, bool accumulate) {
  const int columns = padded(samples_);
  const std::vector<Layer>& layers = shape_.layers[net];
  const float* deltas = activations_.back().data();
  for (std::size_t depth = layers.size(); depth-- > 0;) {
    const Layer& layer = layers[depth];
    const float* inputs = activations_[depth].data();
    if (depth > 0) transpose(inputs, kTileSamples, hidden_by_sample_.data(), layer.stride(), layer.stride(), columns);
    multiply({layer.outputs, layer.stride(), samples_, deltas, kTileSamples, 1,
              (depth > 0 ? hidden_by_sample_ : inputs_by_sample_).data(), layer.stride(), gradient + layer.weights,
              layer.stride(), accumulate ? Product::kAccumulate : Product::kZero});
    sum_over_samples(deltas, layer.outputs, columns, gradient + layer.biases, accumulate);
    if (depth == 0) break;

    float* earlier = deltas_[depth % 2].data();
    multiply({layer.inputs, columns, layer.outputs, model_.parameters + layer.weights, 1, layer.stride(), deltas,
              kTileSamples, earlier, kTileSamples, Product::kZero});
    scale_by_slope(shape_.activation, inputs, earlier, layer.inputs, columns);
    deltas = earlier;
  }
}

}  // namespace shoal::kernels::cpu
