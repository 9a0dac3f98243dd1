// A GPU as a Device, with matrices of float or bf16 and cuBLAS for the products.
#pragma once

#include "kernels/device/cuda/elementwise.h"
#include "kernels/device/cuda/fused_recurrence.cuh"
#include "kernels/device/cuda/index_kernels.cuh"
#include "kernels/device/cuda/output_kernels.cuh"

namespace shoal::kernels {

template <class T>
class CudaDevice {
 public:
  using Value = T;
  static constexpr bool kRunsOnHost = false;

  explicit CudaDevice(Backend backend) : backend_(backend), queue_(cuda::CudaQueue::of(backend)) {}

  std::string description() const {
    return kRounded ? "cuBLAS, bf16" : queue_.may_round() ? "cuBLAS, tf32" : "cuBLAS, fp32";
  }
  Backend backend() const { return backend_; }

  template <class Function>
  void for_each(int count, const Function& function) const {
    constexpr int kPerThread = kResolves<Function> ? 4 : 1;  // spreads the cost of resolving
    launch(queue_, grid_for(queue_, divide_up(count, kPerThread)), cuda::EachKernel<Function>{count, function});
  }

  template <class Function, class Sums>
  void sum(int count, const Function& function, Sums* total) const {
    static_assert(kTerms<Sums> <= cuda::CudaQueue::kScratchTerms);
    const cuda::Grid grid = grid_for(queue_, count);
    const auto blocks = static_cast<int>(grid.blocks.x);
    launch(queue_, grid,
           cuda::SumKernel<Function, Sums>{count, function,
                                           blocks > 1 ? reinterpret_cast<Sums*>(queue_.scratch()) : total});
    if (blocks > 1) sum_partials(queue_, queue_.scratch(), blocks, kTerms<Sums>, reinterpret_cast<double*>(total));
  }

  Selector selector(int count) const { return cuda::make_selector(backend_, count); }

  void prepare(Parameters& parameters) const {
    if (kRounded) parameters.keep_rounded(backend_);
  }
  void refresh(const Parameters& parameters, IndexRange range) const {
    if (parameters.rounded.size() == 0) return;
    round_to_bf16(queue_, parameters.values + range.begin, range.size(), parameters.rounded.data() + range.begin);
  }

  static int workers() { return 1; }
  int chunk_rows(int rows, int steps, int widest) const {
    // A recurrence takes one step at a time, and so needs more values to fill a card.
    const int values = steps > 1 ? std::min(queue_.multiprocessors(), 256) * (kChunkValues / 8) : kChunkValues;
    return std::clamp(values / widest / steps, 1, std::max(rows, 1));
  }

  void reserve(const Workload& workload) {
    blas_ = &queue_.blas();
    if (workload.gradient_chunks == 0) return;
    const auto most_blocks = [&](int each) -> std::size_t {
      return std::min(workload.chunk_rows, each * queue_.multiprocessors());
    };
    ones_ = {backend_, std::vector<T>(padded(workload.chunk_rows), static_cast<T>(1.f))};
    block_losses_ = {backend_, cuda::kBranches * most_blocks(cuda::kBlocksPerMultiprocessor)};
    block_sums_ = {backend_, cuda::kBranches * (2 * workload.widest / kRowPadding + 1) *
                                 most_blocks(cuda::kColumnBlocksPerMultiprocessor)};
  }

  static void for_chunks(int rows, int chunk, const auto& visit) {
    for (int first = 0; first < rows; first += chunk) visit(0, first, std::min(chunk, rows - first));
  }

  void sum_chunks(int rows, int chunk, const Gradient& total, const auto& visit) const {
    queue_.zero(total.sums, sizeof(float) * total.parameters.size());
    block_losses_.zero(backend_);
    for_chunks(rows, chunk, [&](int worker, int first, int count) { visit(worker, first, count, total); });
    sum_partials(queue_, block_losses_.data()->terms, static_cast<int>(block_losses_.size()), kLossTerms,
                 total.terms());
  }

  void each(int count, const auto& function) const { for_each(count, function); }

  template <class Function>
  void each_value(int rows, int width, const Function& function) const {
    launch(queue_, grid_for(queue_, rows * width), cuda::EachValueKernel<Function>{rows, width, function});
  }

  template <class Function>
  void each_row(int rows, int width, const Function& function) const {
    launch(queue_, grid_for(queue_, rows * cuda::kWarp), cuda::EachRowKernel<Function>{rows, width, function});
  }

  template <class Inputs, class Source>
  void gather(const Inputs& inputs, Source source, int rows, T* to) const {
    launch(queue_, grid_of_columns(rows, inputs.stride),
           cuda::GatherKernel<T, Inputs, Source>{inputs, source, rows, to});
  }

  template <class Function>
  void each_output(const OutputRows& outputs, int rows, const Function& function) const {
    const int stride = cuda::output_stride(outputs.linear);
    launch(queue_, grid_of_rows(rows, stride), cuda::EachOutputKernel<Function>{outputs, rows, stride, function});
  }

  template <class Function>
  void differentiate(const OutputRows& outputs, int rows, const Function& function, T* grad_y,
                     const Gradient& /*gradient*/) const {
    const int stride = cuda::output_stride(outputs.linear);
    launch(queue_, grid_of_rows(rows, stride),
           cuda::DifferentiateKernel<T, Function>{outputs, rows, stride, function, grad_y, block_losses()});
  }

  /// Leaves the padding of `y` alone.
  void multiply(const Parameters& parameters, const Linear& linear, int rows, const T* x, auto* y) const {
    blas_->multiply(rows, linear.outputs, linear.stride(), {x, linear.stride()},
                    weights(parameters, linear).transposed(), {y, padded(linear.width())}, false);
  }

  void input_gradient(const Parameters& parameters, const Linear& linear, int rows, const T* grad_y, T* grad_x) const {
    blas_->multiply(rows, linear.stride(), linear.outputs, {grad_y, padded(linear.width())},
                    weights(parameters, linear), {grad_x, linear.stride()}, false);
  }

  void add_weight_gradient(const Linear& linear, int rows, const T* grad_y, const T* x,
                           const Gradient& gradient) const {
    const int stride = linear.stride();
    blas_->multiply(linear.outputs, stride, rows, cuda::Matrix(grad_y, padded(linear.width())).transposed(),
                    {x, stride}, {gradient.at(linear.weights), stride}, true);
  }

  void add_column_sums(int rows, int width, const T* matrix, float* sums) const {
    blas_->multiply(1, width, rows, {ones_.data(), static_cast<int>(ones_.size())}, {matrix, width}, {sums, width},
                    true);
  }

  template <class Function>
  void activate(Function /*function*/, const float* biases, int rows, int width, T* y) const {
    const int vectors = width / kRowPadding;
    launch(queue_, grid_of_columns(rows, vectors), cuda::ActivateKernel<T, Function>{y, biases, rows, vectors});
  }

  template <class Function>
  void activation_backward(Function /*function*/, int rows, int width, const T* y, T* grad_y, float* sums) const {
    const int vectors = width / kRowPadding;
    const cuda::Grid grid = grid_of_columns(rows, vectors);
    launch(queue_, grid,
           cuda::ActivationBackwardKernel<T, Function>{grad_y, y, rows, vectors,
                                                       sums != nullptr ? block_sums() : nullptr});
    if (sums != nullptr) add_block_sums(grid, vectors, sums);
  }

  void side_by_side(const auto& first, const auto& second) const { queue_.side_by_side(first, second); }

  /// 0 where the recurrence cannot be fused. A device of bf16 has no other way to run one.
  std::size_t packed_recurrent_weights(const Linear& linear) const {
    if (!cuda::can_fuse_recurrence(queue_, linear.inputs)) return 0;
    const cuda::PackedWeights packed{nullptr, linear.outputs / linear.inputs, linear.inputs};
    return packed.pairs();
  }

  void recur(const Parameters& parameters, const Linear& linear, const auto& arrays,
             const Buffer<std::uint32_t>& packed) const {
    if constexpr (!kRounded) {
      if (packed.size() == 0 || arrays.steps == 1) return recur_step_by_step(*this, parameters, linear, arrays);
    }
    cuda::FusedRecurrence(queue_, arrays, packed.data()).forward(parameters.values + linear.weights);
  }

  void recur_backward([[maybe_unused]] const Parameters& parameters, [[maybe_unused]] const Linear& linear,
                      const auto& arrays, const auto& gradients, const Buffer<std::uint32_t>& packed) const {
    if constexpr (!kRounded) {
      if (packed.size() == 0 || arrays.steps == 1)
        return recur_backward_step_by_step(*this, parameters, linear, arrays, gradients);
    }
    cuda::FusedRecurrence(queue_, arrays, packed.data()).backward(gradients);
  }

  // For fused kernels that keep a thread to some columns, as column_kernels.cuh does.

  const cuda::CudaQueue& queue() const { return queue_; }
  cuda::Grid grid_of_columns(int rows, int columns) const {
    const cuda::ColumnBlocks plan = cuda::plan_columns(rows, columns, queue_.multiprocessors());
    return {dim3(plan.row_blocks, plan.column_blocks), dim3(plan.across, plan.down)};
  }
  /// For each block, room for two rows of the widest matrix and one more vector.
  Vec8<float>* block_sums() const { return of_branch(block_sums_); }
  LossSums<float>* block_losses() const { return of_branch(block_losses_); }
  void add_block_sums(const cuda::Grid& grid, int vectors, float* total) const {
    sum_partials(queue_, block_sums()->values, static_cast<int>(grid.blocks.x), vectors * kRowPadding, total, true);
  }

 private:
  static constexpr bool kRounded = std::is_same_v<T, cuda::Bf16>;
  static constexpr int kChunkValues = 1 << 24;  // in the widest matrix: enough to fill any card, and a bound on memory

  static cuda::Matrix weights(const Parameters& parameters, const Linear& linear) {
    if (kRounded) return {parameters.rounded.data() + linear.weights, linear.stride()};
    return {parameters.values + linear.weights, linear.stride()};
  }

  auto* of_branch(const auto& buffer) const {
    return buffer.data() + buffer.size() / cuda::kBranches * queue_.branch();
  }

  cuda::Grid grid_of_rows(int rows, int staged_stride) const {
    const int blocks = cuda::plan_blocks(rows, cuda::kOutputThreads, queue_.multiprocessors());
    return {dim3(blocks), cuda::kOutputThreads, sizeof(float) * cuda::kOutputThreads * staged_stride};
  }

  Backend backend_;
  cuda::CudaQueue& queue_;
  const cuda::Blas* blas_ = nullptr;
  Buffer<T> ones_;  // multiplying by this vector sums over the rows
  Buffer<LossSums<float>> block_losses_;
  Buffer<Vec8<float>> block_sums_;
};

}  // namespace shoal::kernels
