// The CPU as a Device. What runs within a chunk stays on the calling thread.
#pragma once

#include <array>
#include <string>

#include "kernels/device/cpu/cpu_queue.h"
#include "kernels/device/cpu/gradient_slices.h"
#include "kernels/device/cpu/matmul.h"
#include "kernels/device/cpu/thread_pool.h"
#include "kernels/device/device.h"

namespace shoal::kernels {

class CpuDevice {
 public:
  using Value = float;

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

  explicit CpuDevice(Backend backend) : backend_(backend), threads_(cpu::threads_of(backend)) {}

  static std::string description() { return "vector kernels, fp32"; }
  Backend backend() const { return backend_; }

  template <class Function>
  void for_each(int count, const Function& shared) const {
    // A function without `resolved()` is assumed to be a cheap pass over arrays.
    constexpr int kGrain = requires { shared.resolved(); }
    ? 512 : cpu::kVectorGrain;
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
  void prepare(Parameters& parameters) const;
  static void refresh(const Parameters& parameters, IndexRange range);

  int workers() const { return threads_; }
  static int chunk_rows(int /*rows*/, int steps, int /*widest*/) { return std::max(64 / steps, kLanes); }
  void reserve(const Workload& workload) { slices_ = {backend_, workload.parameters, workload.gradient_chunks}; }

  template <class Visit>
  void for_chunks(int rows, int chunk, const Visit& visit) const {
    cpu::parallel_for(threads_, divide_up(rows, chunk), [&](int index, int thread) {
      visit(thread, index * chunk, std::min(chunk, rows - index * chunk));
    });
  }

  template <class Visit>
  void sum_chunks(int rows, int chunk, const Gradient& total, const Visit& visit) const {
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

  template <class Function>
  static void each(int count, const Function& function) {
    for (int index = 0; index < count; ++index) function(index);
  }

  template <class Function>
  static void each_value(int rows, int width, const Function& function) {
    detail::vectorized([=] {
      for (int row = 0; row < rows; ++row) {
        for (int column = 0; column < width; column += kLanes) function(row, column, detail::FloatLanes{});
      }
    });
  }

  template <class Function>
  static void add_losses(int count, const Function& function, const Gradient& gradient) {
    LossSums<float> sums;
    for (int index = 0; index < count; ++index) function(index, sums);
    for (int term = 0; term < kLossTerms; ++term) gradient.terms()[term] += sums.terms[term];
  }

  template <class Function>
  static void each_output(const OutputRows& outputs, int rows, const Function& function) {
    for (int row = 0; row < rows; ++row) function(row, outputs.finish(row));
  }

  template <class Function>
  static void differentiate(const OutputRows& outputs, int rows, const Function& function, float* grad_y,
                            const Gradient& gradient) {
    const auto take_row = [&](int row, LossSums<float>& sums) {
      const Outputs<float> own = outputs.finish(row);
      function(row, own, sums);
      store_row(grad_y, row, outputs.linear.width(), [&](int k) { return own[k]; });
    };
    add_losses(rows, take_row, gradient);
  }

  template <class Function>
  static void each_row(int rows, int width, const Function& function) {
    detail::vectorized([=] {
      for (int row = 0; row < rows; ++row) function(row, Columns{width});
    });
  }

  template <class Inputs, class Source>
  static void gather(const Inputs& inputs, Source source, int rows, float* to) {
    detail::vectorized([=] {
      for (int row = 0; row < rows; ++row) {
        float* own = to + static_cast<std::size_t>(row) * inputs.stride;
        const int from = source(row);
        from >= 0 ? inputs.write_row(from, own) : void(std::fill_n(own, inputs.stride, 0.f));
      }
    });
  }

  static void multiply(const Parameters& parameters, const Linear& linear, int rows, const float* x, float* y);
  static void input_gradient(const Parameters& parameters, const Linear& linear, int rows, const float* grad_y,
                             float* grad_x, bool accumulate);
  static void add_weight_gradient(const Linear& linear, int rows, const float* grad_y, const float* x,
                                  const Gradient& gradient);
  static void add_column_sums(int rows, int width, const float* matrix, float* sums);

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

  /// Lists the indices of the flags that are set, in ascending order.
  struct Selector {
    Selector(Backend /*backend*/, int count) : count(count) {}

    void operator()(const std::uint8_t* flags, int* indices, int* found) const {
      int listed = 0;
      for (int index = 0; index < count; listed += flags[index++]) indices[listed] = index;
      *found = listed;
    }

    int count;
  };

 private:
  Backend backend_;
  int threads_;
  cpu::GradientSlices slices_;
};

}  // namespace shoal::kernels
