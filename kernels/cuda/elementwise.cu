#include "cuda/elementwise.h"
#include "cuda/launch.cuh"

namespace shoal::kernels::cuda {
namespace {

constexpr int kSlices = kBlockThreads / kWarp;

__global__ void uniform_actions_kernel(const __grid_constant__ ActBatch batch) {
  for_each_index(batch.rows(), [&](int row) {
    auto random = batch.noise.stream(row / batch.agents, row % batch.agents);
#pragma unroll 1
    for (int index = 0, first_choice = 0; index < batch.action_size; ++index) {
      batch.set_uniform(row, index, first_choice, random.uniform());
      if (index < batch.heads.count) first_choice += batch.heads.sizes[index];
    }
  });
}

__global__ void copy_rows_kernel(const RowCopy copy) {
  const std::size_t threads = gridDim.x * blockDim.x;
  for (std::size_t index = blockIdx.x * blockDim.x + threadIdx.x; index < copy.rows * copy.width; index += threads) {
    const std::size_t row = copy.rows > 1 ? index / copy.width : 0;
    const std::size_t column = index - row * copy.width;
    static_cast<int*>(copy.to)[row * copy.to_stride + column] =
        static_cast<const int*>(copy.from)[row * copy.from_stride + column];
  }
}

__global__ void copy_words_kernel(const WordCopy copy) {
  for_each_index(copy.count, [&](int i) { copy.to[copy.to_index[i]] = copy.from[copy.from_index[i]]; });
}

__global__ void find_not_finite_kernel(const ObservedRows rows, int* found) {
  const std::size_t count = static_cast<std::size_t>(rows.count) * rows.size;
  for (std::size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
    if (!isfinite(rows.values[i]) && rows.counts(static_cast<int>(i / rows.size))) atomicOr(found, 1);
  }
}

__global__ void switch_stage_kernel(StageClock* clock, Stage stage) {
  std::uint64_t nanoseconds;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds));
  clock->switch_to(stage, nanoseconds);
}

template <class T>
__global__ void add_kernel(T* total, const T* more, int size) {
  for_each_index(size, [&](int i) { total[i] += more[i]; });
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

void act_uniformly(const Stream& stream, const ActBatch& batch) {
  launch(stream, uniform_actions_kernel, grid_for(stream, batch.rows()), batch);
}

void copy_rows(const Stream& stream, const RowCopy& copy) {
  launch(stream, copy_rows_kernel, grid_for(stream, copy.rows * copy.width), copy);
}

void copy_words(const Stream& stream, const WordCopy& copy) {
  launch(stream, copy_words_kernel, grid_for(stream, copy.count), copy);
}

void find_not_finite(const Stream& stream, const ObservedRows& rows, int* found) {
  launch(stream, find_not_finite_kernel, grid_for(stream, std::int64_t{rows.count} * rows.size), rows, found);
}

void switch_stage(const Stream& stream, StageClock* clock, Stage stage) {
  launch(stream, switch_stage_kernel, {1, 1}, clock, stage);
}

template <class T>
void add(const Stream& stream, T* total, const T* more, int size) {
  launch(stream, add_kernel<T>, grid_for(stream, size), total, more, size);
}

template <class T>
void sum_partials(const Stream& stream, const T* partials, int count, int size, T* total, bool accumulate) {
  const Grid grid{dim3(divide_up(size, kWarp)), dim3(kWarp, std::min(divide_up(count, 4), kSlices))};
  launch(stream, sum_partials_kernel<T>, grid, partials, count, size, total, accumulate);
}

template void add(const Stream&, float*, const float*, int);
template void add(const Stream&, double*, const double*, int);
template void sum_partials(const Stream&, const float*, int, int, float*, bool);
template void sum_partials(const Stream&, const double*, int, int, double*, bool);

}  // namespace shoal::kernels::cuda
