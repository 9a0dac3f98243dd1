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

  void forward_hidden() const {
    for (std::size_t depth = 0; depth + 1 < activations_.size(); ++depth) {
      const Layer& layer = tower_->layers[depth];
      Value* sums = activations_[depth + 1].data();
      device_.forward(*weights_, layer, rows_, activations_[depth].data(), sums);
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
    const Layer* layer = &top;
    for (std::size_t depth = activations_.size() - 1;; layer = &tower_->layers[--depth]) {
      const Value* from = activations_[depth].data();
      if (gradient != nullptr) device_.add_gradient(*layer, rows_, deltas, from, *gradient);
      if (gradient != nullptr && depth == 0) return nullptr;
      Value* earlier = deltas_[deltas == deltas_[0].data() ? 1 : 0].data();
      device_.backward(*weights_, *layer, rows_, deltas, earlier, false);
      if (depth == 0) return earlier;
      device_.scale_by_slope(activation_, from, rows_ * layer->stride(), earlier);
      deltas = earlier;
    }
  }

  /// Goes back through the last layer alone, which read `from`. Returns the derivatives by that.
  const Value* backward_last(const Value* from, const Gradient& gradient) const {
    device_.add_gradient(tower_->layers.back(), rows_, output_deltas(), from, gradient);
    device_.backward(*weights_, tower_->layers.back(), rows_, output_deltas(), deltas_[1].data(), false);
    return deltas_[1].data();
  }

 private:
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
