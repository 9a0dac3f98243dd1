// y = f(x W' + b). The activation f is fused into this layer if its derivative can be computed from its output.
#pragma once

#include <stdexcept>

#include "kernels/nn/layer.h"

namespace shoal::kernels {

void with_fused_activation(Activation activation, const auto& visit) {
  with_activation(activation, [&]<class Function>(Function function) {
    if constexpr (HasDerivativeFromOutput<Function>) {
      visit(function);
    } else {
      throw std::logic_error("a dense product cannot take in this activation");
    }
  });
}

template <Device D, class Value = typename D::Value>
void dense_forward(const D& device, const Pass& pass, const Linear& linear, Activation activation, const Value* x,
                   Value* y) {
  device.multiply(*pass.parameters, linear, pass.size(), x, y);
  with_fused_activation(activation, [&](auto function) {
    device.activate(function, pass.parameters->values + linear.biases, pass.size(), padded(linear.outputs), y);
  });
}

/// As `Layer::backward`. It reads `x` before it writes `grad_x`.
template <Device D, class Value = typename D::Value>
void dense_backward(const D& device, const Pass& pass, const Linear& linear, Activation activation, const Value* x,
                    const Value* y, Value* grad_y, std::type_identity_t<Value>* grad_x, const Gradient* gradient) {
  with_fused_activation(activation, [&](auto function) {
    device.activation_backward(function, pass.size(), padded(linear.outputs), y, grad_y,
                               gradient != nullptr ? gradient->at(linear.biases) : nullptr);
  });
  backward_product(device, pass, linear, x, grad_y, grad_x, gradient);
}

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
    return {.name = "dense", .options = {{"size"}}, .declare = declare, .is_activated = true};
  }

  void forward(const Pass& pass, const Value* x) override {
    dense_forward(this->device_, pass, this->shape_.linears[0], this->shape_.activation, x, this->y());
  }

  void backward(const Pass& pass, const Value* x, Value* grad_y, Value* grad_x, const Gradient* gradient) override {
    dense_backward(this->device_, pass, this->shape_.linears[0], this->shape_.activation, x, this->y(), grad_y, grad_x,
                   gradient);
  }
};

template <Device D>
inline constexpr bool kTakesBf16<Dense<D>> = true;

}  // namespace shoal::kernels
