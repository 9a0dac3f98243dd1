// The CPU as a device of layered/device.h. Only `for_chunks`, `sum_chunks` and `optimize` start threads.
#pragma once

#include <map>

#include "cpu/inputs.h"
#include "cpu/optimizer.h"
#include "cpu/parallel.h"
#include "layered/device.h"

namespace shoal::kernels::cpu {

class Layers {
 public:
  using Value = float;
  using Gradient = layered::Gradient;

  /// Vectors run along a product's columns, so the forward pass needs each matrix transposed.
  struct Weights {
    void refresh(const Tower& tower) const;

    const float* parameters;
    std::map<int, Buffer<float>> transposed;  // by `Layer::weights`: [stride][padded(width)]
  };

  Layers(int threads, NetworkShape shape) : threads_(threads), shape_(std::move(shape)) {}

  static std::string description() { return "vector kernels, fp32"; }
  int workers() const { return threads_; }
  static int chunk_rows(int /*rows*/, int steps) { return std::max(64 / steps, kLanes); }
  void reserve(Backend& memory, int chunk_values, int chunks);
  Weights weights(Backend& memory, const float* parameters) const;

  template <class Visit>
  void for_chunks(int rows, int chunk, const Visit& visit) const {
    parallel_for(threads_, divide_up(rows, chunk),
                 [&](int index, int thread) { visit(thread, index * chunk, std::min(chunk, rows - index * chunk)); });
  }

  template <class Visit>
  void sum_chunks(int rows, int chunk, const Gradient& total, const Visit& visit) const {
    const int chunks = divide_up(rows, chunk);
    const int slices = std::min(chunks, slices_.most());
    parallel_for(threads_, slices, [&](int slice, int thread) {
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
  static void each_output(const layered::OutputRows& outputs, int rows, const Function& function) {
    for (int row = 0; row < rows; ++row) function(row, outputs.finish(row));
  }

  template <class Function>
  static void differentiate(const layered::OutputRows& outputs, int rows, const Function& function, float* deltas,
                            const Gradient& gradient) {
    const auto take_row = [&](int row, LossSums<float>& sums) {
      const Outputs<float> own = outputs.finish(row);
      function(row, own, sums);
      layered::store_row(deltas, row, outputs.layer.width(), [&](int k) { return own[k]; });
    };
    add_losses(rows, take_row, gradient);
  }

  template <class Source>
  static void gather(const Inputs& inputs, Source source, int rows, float* to) {
    detail::vectorized([=] {
      for (int row = 0; row < rows; ++row) {
        float* own = to + static_cast<std::size_t>(row) * inputs.stride;
        const int from = source(row);
        from >= 0 ? gather_row(inputs, from, own) : void(std::fill_n(own, inputs.stride, 0.f));
      }
    });
  }

  static void forward(const Weights& weights, const Layer& layer, int rows, const float* inputs, float* sums);
  static void activate(Activation activation, const float* biases, int rows, int stride, float* sums);
  /// Also adds the layer's bias gradient, unless `gradient` is null.
  static void scale_by_slope(Activation activation, const Layer& layer, int rows, const float* outputs, float* deltas,
                             const Gradient* gradient);
  static void add_bias_gradient(const Layer& layer, int rows, const float* deltas, const Gradient& gradient);
  static void add_weight_gradient(const Layer& layer, int rows, const float* deltas, const float* inputs,
                                  const Gradient& gradient);
  static void backward(const Weights& weights, const Layer& layer, int rows, const float* deltas, float* earlier,
                       bool accumulate);
  /// Writes the sums of the columns of a matrix, and zeros the matrix.
  static void drain_rows(double* matrix, int rows, int width, double* sums) {
    std::fill_n(sums, width, 0);
    for (int i = 0; i < rows * width; ++i) sums[i % width] += std::exchange(matrix[i], 0);
  }
  void optimize(const AdamStep& step) const { take_adam_step(threads_, step); }

 private:
  int threads_;
  NetworkShape shape_;
  GradientSlices slices_;
};

}  // namespace shoal::kernels::cpu
