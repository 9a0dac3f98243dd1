#pragma once

#include <array>

#include "kernels/nn/architecture.h"

namespace shoal::kernels {

/// Throws for a layer that does not support the device's `Value` type, and never substitutes another layer.
template <class D>
std::unique_ptr<Layer<D>> make_layer(const D& device, const LayerShape& shape, Capacity capacity);

/// One worker's room for the inputs and the gradients of a chunk. Nets take turns with it.
template <Device D>
struct ChunkBuffers {
  using Value = typename D::Value;

  ChunkBuffers(const D& device, int most_inputs, int widest, Capacity capacity)
      : inputs(device.backend(), capacity.samples * padded(most_inputs)) {
    for (Buffer<Value>& each : gradients)
      each = {device.backend(), capacity.learned_rows > 0 ? capacity.samples * widest : 0};
  }

  Buffer<Value> inputs;
  std::array<Buffer<Value>, 2> gradients;  // the layers alternate between them
};

/// A net's layers, with the activations of one chunk.
template <Device D>
class Sequential {
 public:
  using Value = typename D::Value;

  /// The device and the net must outlive it.
  Sequential(const D& device, const Net& net, ChunkBuffers<D> buffers, Capacity capacity)
      : device_(device),
        net_(net),
        buffers_(std::move(buffers)),
        outputs_(device.backend(), capacity.samples * padded(net.head.width())) {
    for (const LayerShape& shape : net.layers) {
      layers_.push_back(make_layer(device, shape, capacity));
      for (const StateArrays& part : layers_.back()->states()) states_.push_back(part);
    }
  }

  const Net& net() const { return net_; }
  /// The input matrix of `layer`. The caller writes the inputs of layer 0.
  Value* inputs(std::size_t layer = 0) const { return layer == 0 ? buffers_.inputs.data() : layers_[layer - 1]->y(); }
  /// Where the caller writes the loss's gradient with respect to the outputs.
  Value* output_gradient() const { return buffers_.gradients[0].data(); }
  /// In the order in which they lie in a row of the net's hidden state.
  const std::vector<StateArrays>& states() const { return states_; }

  OutputRows forward(const Pass& pass) {
    forward_layers(pass, layers_.size());
    device_.multiply(*pass.parameters, net_.head, pass.size(), inputs(layers_.size()), outputs_.data());
    return {outputs_.data(), pass.parameters->values + net_.head.biases, net_.head};
  }

  /// Adds to `gradient`. If `gradient` is null, it returns the gradient with respect to the inputs instead.
  const Value* backward(const Gradient* gradient) {
    const Linear& head = net_.head;
    if (gradient != nullptr)
      device_.add_column_sums(pass_.size(), padded(head.width()), output_gradient(), gradient->at(head.biases));
    return backward_from(layers_.size(), head, output_gradient(), gradient);
  }

  // Partial forward and backward passes, for a fused kernel that replaces the last layers.

  void forward_layers(const Pass& pass, std::size_t count) {
    pass_ = pass;
    for (std::size_t layer = 0; layer < count; ++layer) layers_[layer]->forward(pass, inputs(layer));
  }

  /// Backpropagates through the product of `linear`, and then through the first `count` layers, which feed it.
  const Value* backward_from(std::size_t count, const Linear& linear, const Value* grad_y, const Gradient* gradient) {
    const auto grad_x = [&](std::size_t layer) {
      return layer == 0 && gradient != nullptr ? nullptr : buffers_.gradients[(count - layer + 1) % 2].data();
    };
    backward_product(device_, pass_, linear, inputs(count), grad_y, grad_x(count), gradient);
    for (std::size_t layer = count; layer-- > 0;)
      layers_[layer]->backward(pass_, inputs(layer), grad_x(layer + 1), grad_x(layer), gradient);
    return grad_x(0);
  }

 private:
  const D& device_;
  const Net& net_;
  ChunkBuffers<D> buffers_;
  Buffer<float> outputs_;
  std::vector<std::unique_ptr<Layer<D>>> layers_;
  std::vector<StateArrays> states_;
  Pass pass_{};
};

}  // namespace shoal::kernels
