// Kernels that turn a net's outputs into actions, or into the loss and its gradient. Each thread takes one row.
#pragma once

#include <cub/block/block_reduce.cuh>

#include "kernels/device/cuda/column_kernels.cuh"

namespace shoal::kernels::cuda {

inline constexpr int kOutputThreads = 128;

/// Floats between rows in shared memory; 0 where they are too long, and stay in global memory.
inline int output_stride(const Linear& linear) {
  const int stride = padded(linear.width()) + 1;  // odd, so that threads walking their rows use different banks
  return sizeof(float) * stride * kOutputThreads < kDefaultSharedBytes - 1024 ? stride : 0;
}

/// The whole block must call this.
__device__ inline void add_to_block_losses(LossSums<float> sums, LossSums<float>& total) {
  using Reduce = cub::BlockReduce<LossSums<float>, kOutputThreads>;
  __shared__ Reduce::TempStorage storage;
  const auto add = [](LossSums<float> a, const LossSums<float>& b) {
    for (int term = 0; term < kLossTerms; ++term) a.terms[term] += b.terms[term];
    return a;
  };
  sums = Reduce(storage).Reduce(sums, add);
  if (threadIdx.x == 0) total = add(total, sums);
}

/// Calls `visit(row, outputs)` for each row, and then copies the outputs as `visit` left them to `grad_y`, unless it is
/// null. A warp moves its 32 rows through shared memory together, so that its loads and stores coalesce.
template <class T, class Visit>
__device__ void for_output_rows(const OutputRows& outputs, int rows, int stride, T* grad_y, const Visit& visit) {
  extern __shared__ float output_staging[];
  const Linear& linear = outputs.linear;
  const int vectors = padded(linear.width()) / kRowPadding;
  const int lane = threadIdx.x % kWarp;
  const unsigned reciprocal = divide_up(1 << 20, vectors);  // exact for the indices of a staged run
  for (int first = blockIdx.x * blockDim.x + threadIdx.x - lane; first < rows; first += gridDim.x * blockDim.x) {
    const int count = min(kWarp, rows - first);
    float* held =
        stride > 0 ? output_staging + (threadIdx.x - lane) * stride : outputs.sums + first * vectors * kRowPadding;
    const int held_stride = stride > 0 ? stride : vectors * kRowPadding;
    const auto for_vectors = [&](const auto& move) {
#pragma unroll 2
      for (int i = lane; i < count * vectors; i += kWarp) {
        const int row = stride > 0 ? i * reciprocal >> 20 : i / vectors;
        const int column = (i - row * vectors) * kRowPadding;
        move(first * vectors + i, column, held + row * held_stride + column);
      }
      __syncwarp();
    };
    for_vectors([&](int index, int column, float* to) {
      const Vec8<float> sums = load_vec8(outputs.sums, index);
      const Vec8<float> biases = load_vec8(outputs.biases + column, 0);
#pragma unroll
      for (int i = 0; i < kRowPadding; ++i)
        to[i] = (column + i < linear.outputs ? sums.values[i] : 0) + biases.values[i];
    });
    if (lane < count) visit(first + lane, Outputs<float>{held + lane * held_stride});
    __syncwarp();
    if (grad_y == nullptr) continue;
    for_vectors([&](int index, int, const float* from) { store_vec8(grad_y, index, [&](int i) { return from[i]; }); });
  }
}

template <class Function>
struct EachOutputKernel {
  static constexpr LaunchBounds kBounds{kOutputThreads, 4};

  OutputRows outputs;
  int rows;
  int stride;
  Function function;

  __device__ __forceinline__ void operator()() const {
    for_output_rows(outputs, rows, stride, static_cast<float*>(nullptr), function);
  }
};

template <class T, class Function>
struct DifferentiateKernel {
  static constexpr LaunchBounds kBounds{kOutputThreads, 4};

  OutputRows outputs;
  int rows;
  int stride;
  Function function;
  T* grad_y;
  LossSums<float>* block_sums;

  __device__ __forceinline__ void operator()() const {
    LossSums<float> sums;
    for_output_rows(outputs, rows, stride, grad_y, [&](int row, Outputs<float> own) { function(row, own, sums); });
    add_to_block_losses(sums, block_sums[blockIdx.x]);
  }
};

}  // namespace shoal::kernels::cuda
