// What follows a net's last product: actions, or the loss and its derivatives. A thread takes a row.
#pragma once

#include <cub/block/block_reduce.cuh>

#include "cuda/layer_kernels.cuh"

namespace shoal::kernels::cuda {

inline constexpr int kOutputThreads = 128;

/// Floats between rows in shared memory; 0 where they are too long, and stay in global memory.
inline int output_stride(const Layer& layer) {
  const int stride = padded(layer.width()) + 1;  // odd, so that threads walking their rows use different banks
  return sizeof(float) * stride * kOutputThreads < kDefaultSharedBytes - 1024 ? stride : 0;
}

/// By the whole block.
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

template <class Function>
__global__ void __launch_bounds__(kOutputThreads)
    add_losses_kernel(int count, const __grid_constant__ Function function, LossSums<float>* block_sums) {
  LossSums<float> sums;
  for_each_index(count, [&](int index) { function(index, sums); });
  add_to_block_losses(sums, block_sums[blockIdx.x]);
}

/// Calls `visit(row, outputs)` for each row, and then writes what that left to `deltas`, unless it is null. A warp
/// moves its 32 rows through shared memory as one run, so that its loads and stores coalesce.
template <class T, class Visit>
__device__ void for_output_rows(const layered::OutputRows& outputs, int rows, int stride, T* deltas,
                                const Visit& visit) {
  extern __shared__ float output_staging[];
  const Layer& layer = outputs.layer;
  const int octets = padded(layer.width()) / kRowPadding;
  const int lane = threadIdx.x % kWarp;
  const unsigned reciprocal = divide_up(1 << 20, octets);  // exact for the indices of a staged run
  for (int first = blockIdx.x * blockDim.x + threadIdx.x - lane; first < rows; first += gridDim.x * blockDim.x) {
    const int count = min(kWarp, rows - first);
    float* held =
        stride > 0 ? output_staging + (threadIdx.x - lane) * stride : outputs.sums + first * octets * kRowPadding;
    const int held_stride = stride > 0 ? stride : octets * kRowPadding;
    const auto for_octets = [&](const auto& move) {
#pragma unroll 2
      for (int i = lane; i < count * octets; i += kWarp) {
        const int row = stride > 0 ? i * reciprocal >> 20 : i / octets;
        const int column = (i - row * octets) * kRowPadding;
        move(first * octets + i, column, held + row * held_stride + column);
      }
      __syncwarp();
    };
    for_octets([&](int index, int column, float* to) {
      const Octet<float> sums = load_octet(outputs.sums, index);
      const Octet<float> biases = load_octet(outputs.parameters + layer.biases + column, 0);
#pragma unroll
      for (int i = 0; i < kRowPadding; ++i)
        to[i] = (column + i < layer.outputs ? sums.values[i] : 0) + biases.values[i];
    });
    if (lane < count) visit(first + lane, Outputs<float>{held + lane * held_stride});
    __syncwarp();
    if (deltas == nullptr) continue;
    for_octets([&](int index, int, const float* from) { store_octet(deltas, index, [&](int i) { return from[i]; }); });
  }
}

template <class Function>
__global__ void __launch_bounds__(kOutputThreads)
    each_output_kernel(const layered::OutputRows outputs, int rows, int stride,
                       const __grid_constant__ Function function) {
  for_output_rows(outputs, rows, stride, static_cast<float*>(nullptr), function);
}

template <class T, class Function>
__global__ void __launch_bounds__(kOutputThreads)
    differentiate_kernel(const layered::OutputRows outputs, int rows, int stride,
                         const __grid_constant__ Function function, T* deltas, LossSums<float>* block_sums) {
  LossSums<float> sums;
  for_output_rows(outputs, rows, stride, deltas, [&](int row, Outputs<float> own) { function(row, own, sums); });
  add_to_block_losses(sums, block_sums[blockIdx.x]);
}

}  // namespace shoal::kernels::cuda
