// Kernels that call a function for each index, value or row.
#pragma once

#include <cub/block/block_reduce.cuh>

#include "kernels/device/cuda/launch.cuh"
#include "kernels/device/device.h"

namespace shoal::kernels::cuda {

template <class Function>
struct EachKernel {
  int count;
  Function function;

  __device__ __forceinline__ void operator()() const { for_each_index(count, resolved(function)); }
};

template <class Function>
struct EachValueKernel {
  int rows;
  int width;
  Function function;

  __device__ __forceinline__ void operator()() const {
    for_each_index(rows * width, [&](int index) { function(index / width, index % width, 0.f); });
  }
};

/// The columns of one row, shared out among a warp.
struct WarpColumns {
  int width;

  SHOAL_FN void each(const auto& visit) const {
#ifdef __CUDA_ARCH__
    for (int column = threadIdx.x % kWarp; column < width; column += kWarp) visit(column, 0.f);
#endif
  }

  SHOAL_FN float sum(const auto& term) const {
    float total = 0;
#ifdef __CUDA_ARCH__
    each([&](int column, float one) { total += term(column, one); });
    for (int gap = 1; gap < kWarp; gap *= 2) total += __shfl_xor_sync(kAllLanes, total, gap);
#endif
    return total;
  }
};

template <class Function>
struct EachRowKernel {
  int rows;
  int width;
  Function function;

  __device__ __forceinline__ void operator()() const {
    for_each_index(rows * kWarp, [&](int thread) { function(thread / kWarp, WarpColumns{width}); });
  }
};

template <class Function, class Sums>
struct SumKernel {
  static constexpr LaunchBounds kBounds{kBlockThreads, 4};

  int count;
  Function function;
  Sums* block_sums;

  __device__ __forceinline__ void operator()() const {
    using Reduce = cub::BlockReduce<Sums, kBlockThreads>;
    __shared__ typename Reduce::TempStorage storage;
    Sums sums{};
    for_each_index(count, [&](int index) { sums = add_sums(sums, function(index)); });
    sums = Reduce(storage).Reduce(sums, [](const Sums& a, const Sums& b) { return add_sums(a, b); });
    if (threadIdx.x == 0) block_sums[blockIdx.x] = sums;
  }
};

}  // namespace shoal::kernels::cuda
