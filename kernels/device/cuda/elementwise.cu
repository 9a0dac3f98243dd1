#include <thrust/iterator/counting_iterator.h>

#include <cub/device/device_select.cuh>

#include "kernels/device/cuda/elementwise.h"
#include "kernels/device/cuda/launch.cuh"

namespace shoal::kernels::cuda {
namespace {

constexpr int kSlices = kBlockThreads / kWarp;

__global__ void copy_rows_kernel(const RowCopy copy) {
  const std::size_t threads = gridDim.x * blockDim.x;
  for (std::size_t index = blockIdx.x * blockDim.x + threadIdx.x; index < copy.rows * copy.width; index += threads) {
    const std::size_t row = copy.rows > 1 ? index / copy.width : 0;
    const std::size_t column = index - row * copy.width;
    static_cast<int*>(copy.to)[row * copy.to_stride + column] =
        static_cast<const int*>(copy.from)[row * copy.from_stride + column];
  }
}

__global__ void round_kernel(const float* values, int count, std::uint16_t* rounded) {
  for_each_index(count / 4, [&](int i) { store_rounded(rounded, i, reinterpret_cast<const float4*>(values)[i]); });
}

__global__ void switch_stage_kernel(StageClock* clock, Stage stage) {
  std::uint64_t nanoseconds;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds));
  clock->switch_to(stage, nanoseconds);
}

/// A block takes 32 columns, and each of its warps a slice of the partials.
template <class T>
__global__ void sum_partials_kernel(const T* __restrict__ partials, int count, int size, T* total, bool accumulate) {
  __shared__ T slice_sums[kSlices][kWarp];
  const int column = blockIdx.x * kWarp + threadIdx.x;
  T sum = 0;
  if (column < size) {
#pragma unroll 4
    for (int row = threadIdx.y; row < count; row += blockDim.y)
      sum += partials[static_cast<std::size_t>(row) * size + column];
  }
  slice_sums[threadIdx.y][threadIdx.x] = sum;
  __syncthreads();
  if (threadIdx.y != 0 || column >= size) return;
#pragma unroll 1
  for (int slice = 1; slice < blockDim.y; ++slice) sum += slice_sums[slice][threadIdx.x];
  total[column] = accumulate ? total[column] + sum : sum;
}

}  // namespace

void copy_rows(const CudaQueue& queue, const RowCopy& copy) {
  launch(queue, copy_rows_kernel, grid_for(queue, copy.rows * copy.width), copy);
}

bool may_multiply_in_bf16(const CudaQueue& queue) {
  const DeviceScope scope(queue.ordinal());
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, round_kernel), "load a kernel");
  return queue.may_round() && attributes.ptxVersion >= 80;
}

void round_to_bf16(const CudaQueue& queue, const float* values, int count, std::uint16_t* rounded) {
  launch(queue, round_kernel, grid_for(queue, count / 4), values, count, rounded);
}

void switch_stage(const CudaQueue& queue, StageClock* clock, Stage stage) {
  launch(queue, switch_stage_kernel, {1, 1}, clock, stage);
}

template <class T>
void sum_partials(const CudaQueue& queue, const T* partials, int count, int size, T* total, bool accumulate) {
  const Grid grid{dim3(divide_up(size, kWarp)), dim3(kWarp, std::min(divide_up(count, 4), kSlices))};
  launch(queue, sum_partials_kernel<T>, grid, partials, count, size, total, accumulate);
}

template void sum_partials(const CudaQueue&, const float*, int, int, float*, bool);
template void sum_partials(const CudaQueue&, const double*, int, int, double*, bool);

Selector make_selector(Backend backend, int count) {
  const CudaQueue& queue = CudaQueue::of(backend);
  // With null `storage`, this only returns how many bytes of storage CUB needs.
  const auto select = [=, &queue](void* storage, std::size_t bytes, const std::uint8_t* flags, int* indices,
                                  int* found) {
    const DeviceScope scope(queue.ordinal());
    const thrust::counting_iterator<int> all(0);
    check(cub::DeviceSelect::Flagged(storage, bytes, all, flags, indices, found, count, queue.handle()),
          "select indices");
    return bytes;
  };
  const Buffer<std::byte> storage(backend, select(nullptr, 0, nullptr, nullptr, nullptr));
  return [=, &queue](const std::uint8_t* flags, int* indices, int* found) {
    if (queue.skips_launch() && queue.skips_launch()) return;  // CUB launches two kernels
    select(storage.data(), storage.size(), flags, indices, found);
  };
}

}  // namespace shoal::kernels::cuda
