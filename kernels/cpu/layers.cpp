#include "cpu/layers.h"

#include "cpu/dense.h"

namespace shoal::kernels::cpu {

using detail::load_lanes;
using detail::store_lanes;

void Layers::Weights::refresh(const Tower& tower) const {
  for (const std::vector<Layer>* layers : {&tower.layers, &tower.gru}) {
    for (const Layer& layer : *layers) {
      const std::size_t stride = layer.stride();
      const std::size_t width = padded(layer.width());
      const float* from = parameters + layer.weights;
      float* to = transposed.at(layer.weights).data();
      const int whole = layer.outputs / kLanes * kLanes;
      transpose(from, stride, to, width, whole, layer.stride());
      for (int out = whole; out < layer.outputs; ++out) {
        for (int in = 0; in < layer.inputs; ++in) to[in * width + out] = from[out * stride + in];
      }
    }
  }
}

void Layers::reserve(Backend& memory, int /*chunk_values*/, int chunks) {
  slices_ = {memory, shape_.parameters, chunks};
}

Layers::Weights Layers::weights(Backend& memory, const float* parameters) const {
  Weights weights{parameters, {}};
  for (const Tower& tower : shape_.towers) {
    for (const Layer& layer : tower.all_layers()) {
      weights.transposed[layer.weights] = {memory, static_cast<std::size_t>(layer.stride()) * padded(layer.width())};
    }
  }
  return weights;
}

void Layers::forward(const Weights& weights, const Layer& layer, int rows, const float* inputs, float* sums) {
  const int width = padded(layer.width());
  multiply({rows, width, layer.inputs, inputs, layer.stride(), 1, weights.transposed.at(layer.weights).data(), width,
            sums, width, Product::kZero});
}

void Layers::activate(Activation activation, const float* biases, int rows, int stride, float* sums) {
  each_value(rows, stride, [=](std::ptrdiff_t row, int column, auto) {
    store_lanes(sums + row * stride + column, load_lanes(sums + row * stride + column) + load_lanes(biases + column));
  });
  cpu::activate(activation, sums, rows * stride);
}

void Layers::scale_by_slope(Activation activation, const Layer& layer, int rows, const float* outputs, float* deltas,
                            const Gradient* gradient) {
  each_value(1, rows * padded(layer.outputs), [=](int, int i, auto) {
    store_lanes(deltas + i, load_lanes(deltas + i) * activation_slope(activation, load_lanes(outputs + i)));
  });
  if (gradient != nullptr) add_bias_gradient(layer, rows, deltas, *gradient);
}

void Layers::add_bias_gradient(const Layer& layer, int rows, const float* deltas, const Gradient& gradient) {
  constexpr float kOne = 1;
  const int width = padded(layer.width());
  multiply({1, width, rows, &kOne, 0, 0, deltas, width, gradient.at(layer.biases), width, Product::kAccumulate});
}

void Layers::add_weight_gradient(const Layer& layer, int rows, const float* deltas, const float* inputs,
                                 const Gradient& gradient) {
  multiply({layer.outputs, layer.stride(), rows, deltas, 1, padded(layer.width()), inputs, layer.stride(),
            gradient.at(layer.weights), layer.stride(), Product::kAccumulate});
}

void Layers::backward(const Weights& weights, const Layer& layer, int rows, const float* deltas, float* earlier,
                      bool accumulate) {
  multiply({rows, layer.stride(), layer.outputs, deltas, padded(layer.width()), 1, weights.parameters + layer.weights,
            layer.stride(), earlier, layer.stride(), accumulate ? Product::kAccumulate : Product::kZero});
}

}  // namespace shoal::kernels::cpu
