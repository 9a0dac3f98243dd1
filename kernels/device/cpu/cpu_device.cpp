#include "kernels/device/cpu/cpu_device.h"

namespace shoal::kernels {

using cpu::Product;

void CpuDevice::prepare(Parameters& parameters) const {
  for (const Linear& linear : parameters.linears) {
    parameters.transposed.try_emplace(linear.weights, backend_,
                                      static_cast<std::size_t>(linear.stride()) * padded(linear.width()));
  }
}

void CpuDevice::refresh(const Parameters& parameters, IndexRange range) {
  for (const Linear& linear : parameters.linears) {
    if (parameters.transposed.empty() || linear.weights < range.begin || linear.weights >= range.end) continue;
    const std::size_t stride = linear.stride();
    const std::size_t width = padded(linear.width());
    const float* from = parameters.values + linear.weights;
    float* to = parameters.transposed.at(linear.weights).data();
    const int whole = linear.outputs / kLanes * kLanes;
    cpu::transpose(from, stride, to, width, whole, linear.stride());
    for (int out = whole; out < linear.outputs; ++out) {
      for (int in = 0; in < linear.inputs; ++in) to[in * width + out] = from[out * stride + in];
    }
  }
}

void CpuDevice::multiply(const Parameters& parameters, const Linear& linear, int rows, const float* x, float* y) {
  const int width = padded(linear.width());
  cpu::multiply({.rows = rows,
                 .columns = width,
                 .depth = linear.inputs,
                 .a = {x, linear.stride(), 1},
                 .b = {parameters.transposed.at(linear.weights).data(), width},
                 .c = {y, width}});
}

void CpuDevice::input_gradient(const Parameters& parameters, const Linear& linear, int rows, const float* grad_y,
                               float* grad_x, bool accumulate) {
  cpu::multiply({.rows = rows,
                 .columns = linear.stride(),
                 .depth = linear.outputs,
                 .a = {grad_y, padded(linear.width()), 1},
                 .b = {parameters.values + linear.weights, linear.stride()},
                 .c = {grad_x, linear.stride()},
                 .start = accumulate ? Product::kAccumulate : Product::kZero});
}

void CpuDevice::add_weight_gradient(const Linear& linear, int rows, const float* grad_y, const float* x,
                                    const Gradient& gradient) {
  cpu::multiply({.rows = linear.outputs,
                 .columns = linear.stride(),
                 .depth = rows,
                 .a = {grad_y, 1, padded(linear.width())},
                 .b = {x, linear.stride()},
                 .c = {gradient.at(linear.weights), linear.stride()},
                 .start = Product::kAccumulate});
}

void CpuDevice::add_column_sums(int rows, int width, const float* matrix, float* sums) {
  constexpr float kOne = 1;
  cpu::multiply({.rows = 1,
                 .columns = width,
                 .depth = rows,
                 .a = {&kOne, 0, 0},
                 .b = {matrix, width},
                 .c = {sums, width},
                 .start = Product::kAccumulate});
}

}  // namespace shoal::kernels
