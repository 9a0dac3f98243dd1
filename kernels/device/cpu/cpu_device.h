// The CPU as a Device. What runs within a chunk stays on the calling thread.
#pragma once

#include "kernels/device/cpu/cpu_queue.h"
#include "kernels/device/cpu/gradient_slices.h"
#include "kernels/device/cpu/matmul.h"
#include "kernels/device/device.h"

namespace shoal::kernels {

#ifdef __x86_64__
namespace cpu {
using WideLanes = float __attribute__((vector_size(64)));

__attribute__((target("avx512f"), flatten)) void run_avx512(const auto& shared) {
  const auto work = shared;  // a copy that the stores cannot alias
  work(static_cast<WideLanes*>(nullptr));
}
}  // namespace cpu
#endif

class CpuDevice {
 public:
  using Value = float;
  static constexpr bool kRunsOnHost = true;

  /// The columns of one row, a vector at a time.
  struct Columns {
    int width;

    void each(const auto& visit) const {
      for (int column = 0; column < width; column += kLanes) visit(column, detail::FloatLanes{});
    }
    float sum(const auto& term) const {
      detail::FloatLanes total{};
      each([&](int column, auto lanes) { total += term(column, lanes); });
      return detail::sum_lanes(total);
    }
  };

  explicit CpuDevice(Backend backend)
      : backend_(backend), threads_(cpu::threads_of(backend)), may_round_(backend.queue.may_round()) {}

  std::string description() const { return may_round_ ? "vector kernels, bf16" : "vector kernels, fp32"; }
  Backend backend() const { return backend_; }

  template <class Function>
  void for_each(int count, const Function& shared) const {
    // A function without `resolved()` is assumed to be a cheap pass over arrays.
    constexpr int kGrain = kResolves<Function> ? 512 : cpu::kVectorGrain;
    cpu::parallel_ranges(threads_, count, kGrain, [&](IndexRange range, int) {
      detail::vectorized([range, function = resolved(shared)] {
        for (int index = range.begin; index < range.end; ++index) function(index);
      });
    });
  }

  template <class Function, class Sums>
  void sum(int count, const Function& function, Sums* total) const {
    std::array<Sums, cpu::kMostSlices> slice_sums{};
    const int slices = cpu::slice_count(count, 64, cpu::kMostSlices);
    cpu::parallel_for(threads_, slices, [&](int slice, int) {
      const IndexRange range = even_part(count, slice, slices);
      Sums sums{};
      for (int index = range.begin; index < range.end; ++index) sums = add_sums(sums, function(index));
      slice_sums[slice] = sums;
    });
    *total = {};
    for (int slice = 0; slice < slices; ++slice) *total = add_sums(*total, slice_sums[slice]);
  }

  /// Vectors run along a product's columns, so the forward pass needs each matrix transposed.
  void prepare(Parameters& parameters) const {
    for (const Linear& linear : parameters.linears) {
      parameters.transposed.try_emplace(linear.weights, backend_,
                                        static_cast<std::size_t>(linear.stride()) * padded(linear.width()));
    }
  }

  static void refresh(const Parameters& parameters, IndexRange range) {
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

  int workers() const { return threads_; }
  static int chunk_rows(int /*rows*/, int steps, int /*widest*/) { return std::max(64 / steps, kLanes); }
  void reserve(const Workload& workload) { slices_ = {backend_, workload.parameters, workload.gradient_chunks}; }

  void for_chunks(int rows, int chunk, const auto& visit) const {
    cpu::parallel_for(threads_, divide_up(rows, chunk), [&](int index, int thread) {
      visit(thread, index * chunk, std::min(chunk, rows - index * chunk));
    });
  }

  void sum_chunks(int rows, int chunk, const Gradient& total, const auto& visit) const {
    const int chunks = divide_up(rows, chunk);
    const int slices = std::min(chunks, slices_.most());
    cpu::parallel_for(threads_, slices, [&](int slice, int thread) {
      const Gradient gradient{slices_.sums(slice, total.sums), total.parameters};
      std::fill_n(gradient.sums, gradient.size(), 0.f);
      const IndexRange own = even_part(chunks, slice, slices);
      for (int index = own.begin; index < own.end; ++index) {
        visit(thread, index * chunk, std::min(chunk, rows - index * chunk), gradient);
      }
    });
    slices_.add_up(threads_, slices, total.size(), total.sums);
  }

  static void each(int count, const auto& function) {
    for (int index = 0; index < count; ++index) function(index);
  }

  /// A function with `kTakesAnyLanes` uses only operators, and so can have AVX-512's vectors. They give the same bits.
  template <class Function>
  static void each_value(int rows, int width, const Function& function) {
    const auto in_vectors_like = [=]<class F>(F*) {
      for (int row = 0; row < rows; ++row) {
        for (int column = 0; column < width; column += sizeof(F) / sizeof(float)) function(row, column, F{});
      }
    };
#if defined(__x86_64__) && !defined(__clang__)
    if constexpr (requires { Function::kTakesAnyLanes; }) {
      if (width % (2 * kLanes) == 0 && __builtin_cpu_supports("avx512f")) return cpu::run_avx512(in_vectors_like);
    }
#endif
    detail::vectorized([=] { in_vectors_like(static_cast<detail::FloatLanes*>(nullptr)); });
  }

  static void each_output(const OutputRows& outputs, int rows, const auto& function) {
    const Linear& linear = outputs.linear;
    for (int row = 0; row < rows; ++row) {
      float* own = outputs.sums + static_cast<std::size_t>(row) * padded(linear.width());
      for (int k = 0; k < linear.width(); ++k) own[k] = (k < linear.outputs ? own[k] : 0) + outputs.biases[k];
      function(row, Outputs<float>{own});
    }
  }

  static void differentiate(const OutputRows& outputs, int rows, const auto& function, float* grad_y,
                            const Gradient& gradient) {
    LossSums<float> sums;
    each_output(outputs, rows, [&](int row, Outputs<float> own) {
      function(row, own, sums);
      store_row(grad_y, row, outputs.linear.width(), [&](int k) { return own[k]; });
    });
    for (int term = 0; term < kLossTerms; ++term) gradient.terms()[term] += sums.terms[term];
  }

  static void each_row(int rows, int width, const auto& function) {
    detail::vectorized([=] {
      for (int row = 0; row < rows; ++row) function(row, Columns{width});
    });
  }

  static void gather(const auto& inputs, auto source, int rows, float* to) {
    detail::vectorized([=] {
      for (int row = 0; row < rows; ++row) {
        float* own = to + static_cast<std::size_t>(row) * inputs.stride;
        const int from = source(row);
        if constexpr (requires { inputs.prefetch(0); }) {
          constexpr int kAhead = 4;
          if (row + kAhead < rows && source(row + kAhead) >= 0) inputs.prefetch(source(row + kAhead));
        }
        from >= 0 ? inputs.write_row(from, own) : void(std::fill_n(own, inputs.stride, 0.f));
      }
    });
  }

  void multiply(const Parameters& parameters, const Linear& linear, int rows, const float* x, float* y) const {
    cpu::multiply(forward_product(parameters, linear, rows, x, y), rounds(linear));
  }

  void input_gradient(const Parameters& parameters, const Linear& linear, int rows, const float* grad_y,
                      float* grad_x) const {
    cpu::multiply(backward_product(parameters, linear, rows, grad_y, grad_x), rounds(linear));
  }

  void add_weight_gradient(const Linear& linear, int rows, const float* grad_y, const float* x,
                           const Gradient& gradient) const {
    cpu::multiply({.rows = linear.outputs,
                   .columns = linear.stride(),
                   .depth = rows,
                   .a = {grad_y, 1, padded(linear.width())},
                   .b = {x, linear.stride()},
                   .c = {gradient.at(linear.weights), linear.stride()},
                   .start = cpu::Product::kAccumulate},
                  rounds(linear));
  }

  static void add_column_sums(int rows, int width, const float* matrix, float* sums) {
    constexpr float kOne = 1;
    cpu::multiply({.rows = 1,
                   .columns = width,
                   .depth = rows,
                   .a = {&kOne, 0, 0},
                   .b = {matrix, width},
                   .c = {sums, width},
                   .start = cpu::Product::kAccumulate});
  }

  template <class Function>
  static void activate(Function /*function*/, const float* biases, int rows, int width, float* y) {
    constexpr bool kIsFast = requires { Function::kFast; };
    each_value(rows, width, [=]<class F>(std::ptrdiff_t row, int column, F) {
      const F sum = load<F>(y + row * width + column) + load<F>(biases + column);
      store(y + row * width + column, kIsFast ? sum : Function::of(sum));
    });
    if constexpr (kIsFast) cpu::activate(Function::kFast, y, rows * width);
  }

  template <class Function>
  static void activation_backward(Function /*function*/, int rows, int width, const float* y, float* grad_y,
                                  float* sums) {
    each_value(1, rows * width, [=]<class F>(int, int i, F) {
      store(grad_y + i, load<F>(grad_y + i) * Function::derivative(load<F>(y + i)));
    });
    if (sums != nullptr) add_column_sums(rows, width, grad_y, sums);
  }

  static void side_by_side(const auto& first, const auto& second) {
    first();
    second();
  }

  std::size_t packed_recurrent_weights(const Linear& linear) const {
    if (!rounds(linear)) return 0;
    return std::max(cpu::paired_size(linear.inputs, linear.outputs), cpu::paired_size(linear.outputs, linear.inputs));
  }
  void recur(const Parameters& parameters, const Linear& linear, const auto& arrays,
             const Buffer<std::uint32_t>& packed) const {
    if (!rounds(linear)) return recur_step_by_step(*this, parameters, linear, arrays);
    recur_step_by_step(RoundedSteps(forward_product(parameters, linear), packed), parameters, linear, arrays);
  }
  void recur_backward(const Parameters& parameters, const Linear& linear, const auto& arrays, const auto& gradients,
                      const Buffer<std::uint32_t>& packed) const {
    if (!rounds(linear)) return recur_backward_step_by_step(*this, parameters, linear, arrays, gradients);
    recur_backward_step_by_step(RoundedSteps(backward_product(parameters, linear), packed), parameters, linear, arrays,
                                gradients);
  }

  static Selector selector(int count) {
    return [count](const std::uint8_t* flags, int* indices, int* found) {
      int listed = 0;
      for (int index = 0; index < count; listed += flags[index++]) indices[listed] = index;
      *found = listed;
    };
  }

 private:
  /// The part of a device that a recurrence's steps use. It rounds the weights once, for all of them.
  class RoundedSteps {
   public:
    RoundedSteps(const cpu::Product& product, const Buffer<std::uint32_t>& packed) : weights_(packed.data()) {
      cpu::pair_rows(product.b, product.depth, product.columns, packed.data());
    }

    void multiply(const auto&... arguments) const {
      cpu::multiply_rounded(forward_product(arguments...), {.b = weights_});
    }
    void input_gradient(const auto&... arguments) const {
      cpu::multiply_rounded(backward_product(arguments...), {.b = weights_});
    }
    static void each_value(const auto&... arguments) { CpuDevice::each_value(arguments...); }
    static void add_column_sums(const auto&... arguments) { CpuDevice::add_column_sums(arguments...); }

   private:
    const std::uint32_t* weights_;
  };

  static cpu::Product forward_product(const Parameters& parameters, const Linear& linear, int rows = 0,
                                      const float* x = nullptr, float* y = nullptr) {
    const int width = padded(linear.width());
    return {.rows = rows,
            .columns = width,
            .depth = linear.inputs,
            .a = {x, linear.stride(), 1},
            .b = {parameters.transposed.at(linear.weights).data(), width},
            .c = {y, width}};
  }

  static cpu::Product backward_product(const Parameters& parameters, const Linear& linear, int rows = 0,
                                       const float* grad_y = nullptr, float* grad_x = nullptr) {
    return {.rows = rows,
            .columns = linear.stride(),
            .depth = linear.outputs,
            .a = {grad_y, padded(linear.width()), 1},
            .b = {parameters.values + linear.weights, linear.stride()},
            .c = {grad_x, linear.stride()}};
  }

  bool rounds(const Linear& linear) const { return may_round_ && cpu::repays_rounding(linear); }

  Backend backend_;
  int threads_;
  bool may_round_;
  cpu::GradientSlices slices_;
};

}  // namespace shoal::kernels
