#pragma once

#include <array>

#include "layered/device.h"

namespace shoal::kernels::layered {

/// A chunk of rows on its way through a tower's dense layers and back. Towers of one shape may take turns with it.
template <class Device>
class Mlp {
 public:
  using Value = typename Device::Value;
  using Weights = typename Device::Weights;

  Mlp(Backend& memory, const Device& device, const NetworkShape& shape, std::size_t most_rows, bool learns)
      : device_(device),
        activation_(shape.activation),
        outputs_(memory, most_rows * padded(shape.towers[kActor].layers.back().width())) {
    activations_.emplace_back(memory, most_rows * padded(shape.towers.back().inputs()));
    for (const int width : shape.hidden) activations_.emplace_back(memory, most_rows * padded(width));
    for (Buffer<Value>& deltas : deltas_) deltas = {memory, learns ? most_rows * shape.widest : 0};
  }

  /// Starts a pass. The rows are those of `source`.
  template <class Source>
  void gather(const Weights& weights, const Tower& tower, const Inputs& from, Source source, int rows) {
    begin(weights, tower, rows);
    device_.gather(from, source, rows, inputs());
  }
  /// Starts a pass over the inputs as they stand.
  void begin(const Weights& weights, const Tower& tower, int rows) {
    weights_ = &weights;
    tower_ = &tower;
    rows_ = rows;
  }

  Value* inputs() const { return activations_.front().data(); }
  /// The last hidden layer's outputs.
  Value* features() const { return activations_.back().data(); }
  /// Where the loss's derivatives by the outputs go.
  Value* output_deltas() const { return deltas_[0].data(); }

  OutputRows forward() const {
    forward_hidden();
    return forward_last(features());
  }

  /// Without `activate_last`, the features are left as bare products.
  void forward_hidden(bool activate_last = true) const {
    for (std::size_t depth = 0; depth < hidden_layers(); ++depth) {
      const Layer& layer = tower_->layers[depth];
      Value* sums = activations_[depth + 1].data();
      device_.forward(*weights_, layer, rows_, activations_[depth].data(), sums);
      if (!activate_last && depth + 1 == hidden_layers()) return;
      device_.activate(activation_, weights_->parameters + layer.biases, rows_, padded(layer.outputs), sums);
    }
  }

  OutputRows forward_last(const Value* from) const {
    device_.forward(*weights_, tower_->layers.back(), rows_, from, outputs_.data());
    return {outputs_.data(), weights_->parameters, tower_->layers.back()};
  }

  void backward(const Gradient& gradient) const { backward_from(tower_->layers.back(), output_deltas(), &gradient); }
  /// Returns the derivatives by the inputs, and takes none by the parameters.
  const Value* backward_to_inputs() const { return backward_from(tower_->layers.back(), output_deltas(), nullptr); }

  /// Goes back through `top`, a layer on the features, and the hidden layers.
  const Value* backward_from(const Layer& top, const Value* deltas, const Gradient* gradient) const {
    if (gradient != nullptr) device_.add_bias_gradient(top, rows_, deltas, *gradient);
    return descend(&top, hidden_layers(), deltas, gradient);
  }

  /// Goes on from where the features have been replaced by the last hidden layer's deltas, and its biases dealt with.
  void backward_hidden(const Gradient& gradient) const {
    descend(&tower_->layers[hidden_layers() - 1], hidden_layers() - 1, features(), &gradient);
  }

  /// Goes back through the last layer alone, which read `from`. Returns the derivatives by that.
  const Value* backward_last(const Value* from, const Gradient& gradient) const {
    device_.add_weight_gradient(tower_->layers.back(), rows_, output_deltas(), from, gradient);
    device_.add_bias_gradient(tower_->layers.back(), rows_, output_deltas(), gradient);
    device_.backward(*weights_, tower_->layers.back(), rows_, output_deltas(), deltas_[1].data(), false);
    return deltas_[1].data();
  }

 private:
  std::size_t hidden_layers() const { return activations_.size() - 1; }

  /// From `layer`, which read the activations at `depth`, leaving out its biases.
  const Value* descend(const Layer* layer, std::size_t depth, const Value* deltas, const Gradient* gradient) const {
    while (true) {
      const Value* from = activations_[depth].data();
      if (gradient != nullptr) device_.add_weight_gradient(*layer, rows_, deltas, from, *gradient);
      if (gradient != nullptr && depth == 0) return nullptr;
      Value* earlier = deltas_[deltas == deltas_[0].data() ? 1 : 0].data();
      device_.backward(*weights_, *layer, rows_, deltas, earlier, false);
      if (depth == 0) return earlier;
      layer = &tower_->layers[--depth];
      device_.scale_by_slope(activation_, *layer, rows_, from, earlier, gradient);
      deltas = earlier;
    }
  }

  const Device& device_;
  Activation activation_;
  const Weights* weights_ = nullptr;
  const Tower* tower_ = nullptr;
  int rows_ = 0;
  std::vector<Buffer<Value>> activations_;  // the inputs, then each hidden layer's outputs
  Buffer<float> outputs_;
  std::array<Buffer<Value>, 2> deltas_;
};

}  // namespace shoal::kernels::layered
