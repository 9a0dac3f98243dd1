// y = f(x W' + b). The activation f is fused into this layer if its derivative can be computed from its output.
#pragma once

#include <stdexcept>

#include "kernels/nn/layer.h"

namespace shoal::kernels {

template <Device D>
class Dense final : public Layer<D> {
 public:
  using Layer<D>::Layer;
  using Value = typename D::Value;

  static LayerKind kind() {
    const auto declare = [](LayerShape& shape, ParameterTable& table) {
      shape.outputs = shape.spec.options[0];
      shape.linears = {table.add_linear(shape.inputs, shape.outputs, std::sqrt(2.0))};
    };
    return {"dense", {{"size"}}, declare};
  }

  void forward(const Pass& pass, const Value* x) override {
    const Linear& linear = this->shape_.linears[0];
    this->device_.multiply(*pass.parameters, linear, pass.size(), x, this->y());
    with_function([&](auto function) {
      this->device_.activate(function, pass.parameters->values + linear.biases, pass.size(), padded(linear.outputs),
                             this->y());
    });
  }

  void backward(const Pass& pass, const Value* x, Value* grad_y, Value* grad_x, const Gradient* gradient) override {
    const Linear& linear = this->shape_.linears[0];
    with_function([&](auto function) {
      this->device_.activation_backward(function, pass.size(), padded(linear.outputs), this->y(), grad_y,
                                        gradient != nullptr ? gradient->at(linear.biases) : nullptr);
    });
    backward_product(this->device_, pass, linear, x, grad_y, grad_x, gradient);
  }

 private:
  void with_function(const auto& visit) const {
    with_activation(this->shape_.activation, [&]<class Function>(Function function) {
      if constexpr (HasDerivativeFromOutput<Function>) {
        visit(function);
      } else {
        throw std::logic_error("a dense layer cannot take in this activation");
      }
    });
  }
};

template <Device D>
inline constexpr bool kTakesBf16<Dense<D>> = true;

}  // namespace shoal::kernels
