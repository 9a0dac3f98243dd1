// Layer normalisation (Ba et al., 2016) in PyTorch's form: y = weight (x - mean) / sqrt(variance + 1e-5) + bias, with
// the mean and the variance of each row.
#pragma once

#include "kernels/nn/layer.h"

namespace shoal::kernels {

struct LayerNormRows {
  int width;
  const float* weight;
  float* normalized;   // [row][padded(width)]
  float* inverse_std;  // [row]

  template <class F>
  SHOAL_FN F at(const float* matrix, int row, int column) const {
    return load<F>(matrix + offset(row, column));
  }
  SHOAL_FN int offset(int row, int column) const { return row * padded(width) + column; }
  template <class F>
  SHOAL_FN F unless_padding(int column, F value) const {
    return columns_from<F>(column) < width ? value : F{};
  }
};

struct LayerNormForward : LayerNormRows {
  const float *bias, *x;
  float* y;

  SHOAL_FN void operator()(int row, const auto& columns) const {
    const float mean = columns.sum([&]<class F>(int column, F) { return at<F>(x, row, column); }) / to_float(width);
    const auto centred = [&]<class F>(int column, F) { return unless_padding(column, at<F>(x, row, column) - mean); };
    const float squares =
        columns.sum([&](int column, auto lanes) { return centred(column, lanes) * centred(column, lanes); });
    const float scale = 1 / shoal::sqrt(squares / to_float(width) + 1e-5f);
    columns.each([&]<class F>(int column, F lanes) {
      const F value = centred(column, lanes) * scale;
      store(normalized + offset(row, column), value);
      store(y + offset(row, column), value * load<F>(weight + column) + load<F>(bias + column));
      if (column == 0) inverse_std[row] = scale;
    });
  }
};

/// Also replaces `normalized` by each row's part of the weight's gradient.
struct LayerNormBackward : LayerNormRows {
  const float* grad_y;
  float* grad_x;

  SHOAL_FN void operator()(int row, const auto& columns) const {
    const auto grad_normalized = [&]<class F>(int column, F) {
      return at<F>(grad_y, row, column) * load<F>(weight + column);
    };
    const float mean = columns.sum(grad_normalized) / to_float(width);
    const float along = columns.sum([&]<class F>(int column, F lanes) {
      return grad_normalized(column, lanes) * at<F>(normalized, row, column);
    }) / to_float(width);
    columns.each([&]<class F>(int column, F lanes) {
      const F value = at<F>(normalized, row, column);
      const F grad = (grad_normalized(column, lanes) - mean - along * value) * inverse_std[row];
      if (grad_x != nullptr) store(grad_x + offset(row, column), unless_padding(column, grad));
      store(normalized + offset(row, column), value * at<F>(grad_y, row, column));
    });
  }
};

template <Device D>
class LayerNorm final : public Layer<D> {
 public:
  static LayerKind kind() {
    const auto declare = [](LayerShape& shape, ParameterTable& table) {
      shape.vectors = {table.add_vector("weight", shape.inputs, 1), table.add_vector("bias", shape.inputs, 0)};
      shape.output_image = shape.image;
    };
    return {"layer_norm", {}, declare};
  }

  LayerNorm(const D& device, const LayerShape& shape, Capacity capacity)
      : Layer<D>(device, shape, capacity),
        width_(padded(shape.inputs)),
        normalized_(device.backend(), capacity.samples * width_),
        inverse_std_(device.backend(), capacity.samples) {}

  void forward(const Pass& pass, const float* x) override {
    const float* bias = pass.parameters->values + this->shape_.vectors[1];
    this->device_.each_row(pass.size(), width_, LayerNormForward{rows(pass), bias, x, this->y()});
  }

  void backward(const Pass& pass, const float* /*x*/, float* grad_y, float* grad_x, const Gradient* gradient) override {
    this->device_.each_row(pass.size(), width_, LayerNormBackward{rows(pass), grad_y, grad_x});
    if (gradient == nullptr) return;
    this->device_.add_column_sums(pass.size(), width_, normalized_.data(), gradient->at(this->shape_.vectors[0]));
    this->device_.add_column_sums(pass.size(), width_, grad_y, gradient->at(this->shape_.vectors[1]));
  }

 private:
  LayerNormRows rows(const Pass& pass) const {
    return {this->shape_.inputs, pass.parameters->values + this->shape_.vectors[0], normalized_.data(),
            inverse_std_.data()};
  }

  int width_;
  Buffer<float> normalized_, inverse_std_;
};

}  // namespace shoal::kernels
