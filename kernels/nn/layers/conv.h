// A two-dimensional convolution of an image, [height][width][channels], with zeros around it so that a stride of 1
// keeps its size. Each output pixel's patch is copied into a row, which makes the convolution one dense product
// (im2col).
#pragma once

#include "kernels/nn/layers/dense.h"
#include "kernels/nn/layers/runs.h"

namespace shoal::kernels {

struct Patches {
  Patches(const LayerShape& shape, float* values)
      : in(shape.image),
        out(shape.output_image),
        kernel(shape.spec.options[1]),
        stride(shape.spec.options[2]),
        margin((kernel - 1) / 2),
        image_stride(padded(shape.inputs)),
        values(values) {}

  /// One line of a patch: `kernel` pixels side by side.
  SHOAL_FN int line() const { return kernel * in.channels; }
  SHOAL_FN float* of(std::size_t patch) const { return values + patch * padded(kernel * line()); }

  Image in, out;
  int kernel, stride, margin;
  int image_stride;
  float* values;  // [sample][output pixel][line][pixel][channel], padded after each patch
};

/// A row is one patch.
struct GatherPatches : Patches {
  const float* x;

  SHOAL_FN void operator()(int patch, const auto& columns) const {
    const int sample = patch / out.pixels(), pixel = patch % out.pixels();
    const int top = pixel / out.width * stride - margin, left = pixel % out.width * stride - margin;
    const IndexRange inside{shoal::max(-left, 0) * in.channels, shoal::min(in.width - left, kernel) * in.channels};
    for (int y = top; y < top + kernel; ++y) {
      const float* from =
          x + std::ptrdiff_t{sample} * image_stride + (y * in.width + left) * std::ptrdiff_t{in.channels};
      const IndexRange valid = y >= 0 && y < in.height ? inside : IndexRange{0, 0};
      float* to = of(patch) + (y - top) * std::ptrdiff_t{line()};
      columns.each(
          [&]<class F>(int column, F) { store_below(to, column, line(), load_within<F>(from, column, valid)); });
    }
  }
};

/// A row is one input pixel, which sums its gradients in all the patches that hold it.
struct SumPatches : Patches {
  float* grad_x;

  SHOAL_FN void operator()(int row, const auto& columns) const {
    const int sample = row / in.pixels(), pixel = row % in.pixels();
    const int y = pixel / in.width + margin, x = pixel % in.width + margin;
    float* to = grad_x + std::ptrdiff_t{sample} * image_stride + std::ptrdiff_t{pixel} * in.channels;
    const int last_y = shoal::min(y / stride, out.height - 1), last_x = shoal::min(x / stride, out.width - 1);
    columns.each([&]<class F>(int column, F) {
      F sum{};
      for (int out_y = last_y; out_y >= 0 && y - out_y * stride < kernel; --out_y) {
        for (int out_x = last_x; out_x >= 0 && x - out_x * stride < kernel; --out_x) {
          const int place = (y - out_y * stride) * line() + (x - out_x * stride) * in.channels;
          sum +=
              load_within<F>(of(sample * out.pixels() + out_y * out.width + out_x) + place, column, {0, in.channels});
        }
      }
      store_below(to, column, in.channels, sum);
    });
  }
};

template <Device D>
class Conv final : public Layer<D> {
 public:
  static LayerKind kind() {
    const auto declare = [](LayerShape& shape, ParameterTable& table) {
      const int channels = shape.spec.options[0], kernel = shape.spec.options[1], stride = shape.spec.options[2];
      const Image& in = shape.image;
      const Image out{divide_up(in.height, stride), divide_up(in.width, stride), channels};
      const std::int64_t patch = std::int64_t{kernel} * kernel * in.channels;
      shape.positions = in.pixels();
      shape.scratch = out.pixels() * std::min<std::int64_t>(patch + channels, kMaxScratch + 1);
      if (shape.scratch > kMaxScratch) return;
      shape.output_image = out;
      shape.outputs = out.pixels() * channels + shape.passed;
      shape.linears = {table.add_linear(static_cast<int>(patch), channels, std::sqrt(2.0))};
    };
    return {.name = "conv",
            .options = {{"channels"}, {"kernel", 3}, {"stride", 1}},
            .declare = declare,
            .reads = LayerKind::kImage,
            .is_activated = true};
  }

  Conv(const D& device, const LayerShape& shape, Capacity capacity)
      : Layer<D>(device, shape, capacity),
        linear_(shape.linears[0]),
        pixels_(shape.output_image.pixels()),
        patches_(device.backend(), capacity.samples * pixels_ * linear_.stride()),
        features_(device.backend(), capacity.samples * pixels_ * padded(linear_.outputs)),
        grad_features_(device.backend(), capacity.learned_rows > 0 ? features_.size() : 0) {}

  void forward(const Pass& pass, const float* x) override {
    const D& device = this->device_;
    const Patches patches(this->shape_, patches_.data());
    device.each_row(pass.size() * pixels_, patches.line(), GatherPatches{patches, x});
    dense_forward(device, by_pixel(pass), linear_, this->shape_.activation, patches_.data(), features_.data());
    copy_runs(device, pass.size(),
              {in_outputs(this->y()), in_features<const float>(features_.data()), linear_.outputs, pixels_});
    pass_by(device, this->shape_, pass.size(), x, this->y());
  }

  void backward(const Pass& pass, const float* /*x*/, float* grad_y, float* grad_x, const Gradient* gradient) override {
    const D& device = this->device_;
    copy_runs(device, pass.size(),
              {in_features(grad_features_.data()), in_outputs<const float>(grad_y), linear_.outputs, pixels_});
    // The patches' gradient replaces the patches, once the weights' gradient has read them.
    dense_backward(device, by_pixel(pass), linear_, this->shape_.activation, patches_.data(), features_.data(),
                   grad_features_.data(), grad_x != nullptr ? patches_.data() : nullptr, gradient);
    if (grad_x == nullptr) return;
    const Patches patches(this->shape_, patches_.data());
    pass_back(device, this->shape_, pass.size(), grad_y, grad_x);
    device.each_row(pass.size() * patches.in.pixels(), patches.in.channels, SumPatches{patches, grad_x});
  }

 private:
  Pass by_pixel(const Pass& pass) const { return {pass.parameters, pass.size() * pixels_}; }

  template <class T>
  Runs<T> in_outputs(T* matrix) const {
    return {matrix, padded(this->shape_.outputs), linear_.outputs};
  }
  template <class T>
  Runs<T> in_features(T* matrix) const {
    return {matrix, pixels_ * padded(linear_.outputs), padded(linear_.outputs)};
  }

  Linear linear_;
  int pixels_;  // of the output
  Buffer<float> patches_;
  Buffer<float> features_, grad_features_;  // [sample][pixel][padded(channels)]
};

}  // namespace shoal::kernels
