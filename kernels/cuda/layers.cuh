// A GPU as a device of layered/device.h: a cuBLAS product for each layer, on activations of T.
#pragma once

#include <bit>

#include "cuda/blas.h"
#include "cuda/elementwise.h"
#include "cuda/output_kernels.cuh"
#include "cuda/value_head.cuh"

namespace shoal::kernels::cuda {

template <class T>
class Layers {
 public:
  using Value = T;
  using Gradient = layered::Gradient;

  struct Weights {
    void refresh(const Tower& /*tower*/) const {}
    Matrix of(const Layer& layer) const { return {values + layer.weights, layer.stride()}; }

    const float* parameters;
    const T* values;
  };

  /// With `tf32`, products of floats may round their inputs for the tensor cores.
  Layers(Backend& memory, const Stream& stream, const Blas& blas, bool tf32, const NetworkShape& shape,
         const float* parameters)
      : stream_(stream),
        blas_(blas),
        tf32_(tf32),
        widest_(shape.widest),
        optimizer_(memory, stream, parameters, shape.parameters, kRounded) {}

  std::string description() const { return kRounded ? "cuBLAS, bf16" : tf32_ ? "cuBLAS, tf32" : "cuBLAS, fp32"; }
  static int workers() { return 1; }
  int chunk_rows(int rows, int steps) const {
    const int values = steps > 1 ? 4 * kChunkValues : kChunkValues;  // a sequence is multiplied one step at a time
    return std::clamp(values / widest_ / steps, 1, std::max(rows, 1));
  }

  void reserve(Backend& memory, int chunk_values, int chunks) {
    if (chunks == 0) return;
    ones_ = {memory, std::vector<T>(padded(chunk_values), static_cast<T>(1.f))};
    const std::size_t blocks = std::min(chunk_values, kOutputBlocksPerMultiprocessor * stream_.multiprocessors());
    block_losses_ = {memory, blocks};
    const std::size_t octets = std::max(widest_, 2 * kWidestValueHead + kRowPadding) / kRowPadding;
    column_sums_ = {memory,
                    octets * std::min(chunk_values, kColumnBlocksPerMultiprocessor * stream_.multiprocessors())};
  }

  /// In bf16, these must be the parameters that it optimises.
  Weights weights(Backend& /*memory*/, const float* parameters) const {
    if constexpr (kRounded) {
      return {parameters, optimizer_.rounded()};
    } else {
      return {parameters, parameters};
    }
  }

  template <class Visit>
  static void for_chunks(int rows, int chunk, const Visit& visit) {
    for (int first = 0; first < rows; first += chunk) visit(0, first, std::min(chunk, rows - first));
  }

  template <class Visit>
  void sum_chunks(int rows, int chunk, const Gradient& total, const Visit& visit) const {
    stream_.zero(total.sums, sizeof(float) * total.parameters.size());
    stream_.zero(block_losses_.data(), sizeof(LossSums<float>) * block_losses_.size());
    for_chunks(rows, chunk, [&](int worker, int first, int count) { visit(worker, first, count, total); });
    sum_partials(stream_, reinterpret_cast<const float*>(block_losses_.data()), static_cast<int>(block_losses_.size()),
                 kLossTerms, total.terms());
  }

  template <class Function>
  void each(int count, const Function& function) const {
    launch(stream_, each_kernel<Function>, grid_for(stream_, count), count, function);
  }

  template <class Function>
  void each_value(int rows, int width, const Function& function) const {
    launch(stream_, each_value_kernel<Function>, grid_for(stream_, rows * width), rows, width, function);
  }

  template <class Function>
  void add_losses(int count, const Function& function, const Gradient& /*gradient*/) const {
    launch(stream_, add_losses_kernel<Function>, grid_of_rows(count, 0), count, function, block_losses_.data());
  }

  template <class Function>
  void each_output(const layered::OutputRows& outputs, int rows, const Function& function) const {
    const int stride = output_stride(outputs.layer);
    launch(stream_, each_output_kernel<Function>, grid_of_rows(rows, stride), outputs, rows, stride, function);
  }

  template <class Function>
  void differentiate(const layered::OutputRows& outputs, int rows, const Function& function, T* deltas,
                     const Gradient& /*gradient*/) const {
    const int stride = output_stride(outputs.layer);
    launch(stream_, differentiate_kernel<T, Function>, grid_of_rows(rows, stride), outputs, rows, stride, function,
           deltas, block_losses_.data());
  }

  void estimate_values(const ValueHead<T>& head, float* values) const {
    launch(stream_, values_kernel<T>, grid_of(head), head, values);
  }

  /// `sums` is the gradient of the head's parameters.
  void add_value_gradient(const ValueHead<T>& head, const layered::RowsOfMinibatch& source, Records records,
                          float* sums) const {
    const Grid grid = grid_of(head);
    launch(stream_, value_gradient_kernel<T>, grid, head, source, records, column_sums_.data(), block_losses_.data());
    add_column_sums(grid, head.summed_octets(), sums);
  }

  template <class Source>
  void gather(const Inputs& inputs, Source source, int rows, T* to) const {
    launch(stream_, gather_kernel<T, Source>, grid_of_columns(rows, inputs.stride), inputs, source, rows, to);
  }

  /// Leaves the padding of `sums` alone.
  template <class Sum>
  void forward(const Weights& weights, const Layer& layer, int rows, const T* inputs, Sum* sums) const {
    multiply(rows, layer.outputs, layer.stride(), {inputs, layer.stride()}, weights.of(layer).transposed(),
             {sums, padded(layer.width())}, false);
  }

  void activate(Activation activation, const float* biases, int rows, int stride, T* sums) const {
    const int octets = stride / kRowPadding;
    launch(stream_, activate_kernel<T>, grid_of_columns(rows, octets), sums, biases, rows, octets, activation);
  }

  /// Also adds the layer's bias gradient, unless `gradient` is null.
  void scale_by_slope(Activation activation, const Layer& layer, int rows, const T* outputs, T* deltas,
                      const Gradient* gradient) const {
    const int octets = padded(layer.outputs) / kRowPadding;
    const Grid grid = grid_of_columns(rows, octets);
    launch(stream_, slope_kernel<T>, grid, deltas, outputs, rows, octets, activation,
           gradient != nullptr ? column_sums_.data() : nullptr);
    if (gradient != nullptr) add_column_sums(grid, octets, gradient->at(layer.biases));
  }

  void add_weight_gradient(const Layer& layer, int rows, const T* deltas, const T* inputs,
                           const Gradient& gradient) const {
    const int stride = layer.stride();
    multiply(layer.outputs, stride, rows, Matrix(deltas, padded(layer.width())).transposed(), {inputs, stride},
             {gradient.at(layer.weights), stride}, true);
  }

  void add_bias_gradient(const Layer& layer, int rows, const T* deltas, const Gradient& gradient) const {
    const int width = padded(layer.width());
    multiply(1, width, rows, {ones_.data(), static_cast<int>(ones_.size())}, {deltas, width},
             {gradient.at(layer.biases), width}, true);
  }

  void backward(const Weights& weights, const Layer& layer, int rows, const T* deltas, T* earlier,
                bool accumulate) const {
    multiply(rows, layer.stride(), layer.outputs, {deltas, padded(layer.width())}, weights.of(layer),
             {earlier, layer.stride()}, accumulate);
  }

  void drain_rows(double* matrix, int rows, int width, double* sums) const {
    sum_partials(stream_, matrix, rows, width, sums);
    stream_.zero(matrix, sizeof(double) * rows * width);
  }

  void optimize(const AdamStep& step) const { optimizer_.step(step); }
  void round_parameters() const { optimizer_.refresh_copy(); }

 private:
  static constexpr bool kRounded = std::is_same_v<T, Bf16>;
  static constexpr int kOutputBlocksPerMultiprocessor = 8;
  static constexpr int kChunkValues = 1 << 24;  // in the widest matrix: enough to fill any card, and a bound on memory

  Grid grid_of_rows(int rows, int staged_stride) const {
    return {dim3(plan_blocks(rows, kOutputThreads, stream_.multiprocessors(), kOutputBlocksPerMultiprocessor)),
            kOutputThreads, sizeof(float) * kOutputThreads * staged_stride};
  }

  Grid grid_of_columns(int rows, int columns) const {
    const ColumnBlocks plan = plan_columns(rows, columns, stream_.multiprocessors());
    return {dim3(plan.row_blocks, plan.column_blocks), dim3(plan.across, plan.down)};
  }

  Grid grid_of(const ValueHead<T>& head) const {
    return grid_of_columns(head.rows, static_cast<int>(std::bit_ceil<unsigned>(head.octets)));
  }

  void add_column_sums(const Grid& grid, int octets, float* total) const {
    sum_partials(stream_, column_sums_.data()->values, static_cast<int>(grid.blocks.x), octets * kRowPadding, total,
                 true);
  }

  void multiply(int rows, int columns, int depth, Matrix a, Matrix b, Matrix c, bool accumulate) const {
    blas_.multiply(rows, columns, depth, a, b, c, accumulate, tf32_);
  }

  const Stream& stream_;
  const Blas& blas_;
  bool tf32_;
  int widest_;
  Optimizer optimizer_;
  Buffer<T> ones_;  // a product with them sums over the rows
  Buffer<LossSums<float>> block_losses_;
  Buffer<Octet<float>> column_sums_;  // [block][octet]
};

}  // namespace shoal::kernels::cuda
