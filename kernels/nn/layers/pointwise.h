// An activation that is not fused into a dense layer.
#pragma once

#include "kernels/nn/layer.h"

namespace shoal::kernels {

template <class Function>
struct PointwiseForward {
  const float* x;
  float* y;

  template <class F>
  SHOAL_FN void operator()(int /*row*/, int index, F /*lanes*/) const {
    store(y + index, Function::of(load<F>(x + index)));
  }
};

template <class Function>
struct PointwiseBackward {
  const float *x, *y, *grad_y;
  float* grad_x;

  template <class F>
  SHOAL_FN void operator()(int /*row*/, int index, F /*lanes*/) const {
    if constexpr (HasDerivativeFromOutput<Function>) {
      store(grad_x + index, load<F>(grad_y + index) * Function::derivative(load<F>(y + index)));
    } else {
      store(grad_x + index, load<F>(grad_y + index) * Function::derivative_at_input(load<F>(x + index)));
    }
  }
};

template <Device D>
class Pointwise final : public Layer<D> {
 public:
  using Layer<D>::Layer;

  void forward(const Pass& pass, const float* x) override {
    with_activation(this->shape_.activation, [&]<class Function>(Function) {
      this->device_.each_value(1, values(pass), PointwiseForward<Function>{x, this->y()});
    });
  }

  void backward(const Pass& pass, const float* x, float* grad_y, float* grad_x, const Gradient* /*gradient*/) override {
    if (grad_x == nullptr) return;
    with_activation(this->shape_.activation, [&]<class Function>(Function) {
      this->device_.each_value(1, values(pass), PointwiseBackward<Function>{x, this->y(), grad_y, grad_x});
    });
  }

 private:
  int values(const Pass& pass) const { return pass.size() * padded(this->shape_.inputs); }
};

}  // namespace shoal::kernels
