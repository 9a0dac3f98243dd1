#pragma once

#include <cuda_bf16.h>

#include "kernels/device/cuda/cuda_queue.h"
#include "kernels/device/cuda/launch_shapes.h"

namespace shoal::kernels::cuda {

using Bf16 = __nv_bfloat16;

inline constexpr unsigned kAllLanes = 0xffffffff;

struct Grid {
  dim3 blocks;
  dim3 threads = kBlockThreads;
  std::size_t shared_bytes = 0;
};

/// A kernel is a struct of its arguments, with a call operator for each thread. It may have these as `kBounds`.
struct LaunchBounds {
  int threads = kBlockThreads;
  int blocks = 0;  // that a multiprocessor must have registers for; 0 leaves that to the compiler
};

template <class Kernel>
constexpr LaunchBounds bounds_of() {
  if constexpr (requires { Kernel::kBounds; }) {
    return Kernel::kBounds;
  } else {
    return {};
  }
}

template <class Kernel>
inline constexpr LaunchBounds kBoundsOf = bounds_of<Kernel>();

template <class Kernel>
__global__ void __launch_bounds__(kBoundsOf<Kernel>.threads, kBoundsOf<Kernel>.blocks)
    run_alone(const __grid_constant__ Kernel kernel) {
  kernel();
}

/// See script.h. Each copy has the blocks that it would have alone, and so gives the same bits.
template <class Kernel>
__global__ void __launch_bounds__(kBoundsOf<Kernel>.threads, kBoundsOf<Kernel>.blocks)
    run_copies(const Kernel* __restrict__ copies) {
  copies[blockIdx.z]();
}

template <class Kernel>
Command command_of(const CudaQueue& queue, Grid grid, const Kernel& kernel) {
  const auto issue = [&queue, grid](const Command::Table& table) {
    if (table.on_device == nullptr) {
      run_alone<Kernel><<<grid.blocks, grid.threads, grid.shared_bytes, queue.handle()>>>(
          *reinterpret_cast<const Kernel*>(table.first));
    } else {
      run_copies<Kernel>
          <<<dim3(grid.blocks.x, grid.blocks.y, table.copies), grid.threads, grid.shared_bytes, queue.handle()>>>(
              reinterpret_cast<const Kernel*>(table.on_device));
    }
    check(cudaGetLastError(), "launch a kernel");
  };
  return {issue,
          {reinterpret_cast<std::intptr_t>(&run_alone<Kernel>), grid.blocks.x, grid.blocks.y, grid.threads.x,
           grid.threads.y, static_cast<std::int64_t>(grid.shared_bytes)},
          Command::bytes_of(kernel)};
}

template <class Kernel>
void launch(const CudaQueue& queue, Grid grid, const Kernel& kernel) {
  queue.submit(command_of(queue, grid, kernel));
}

/// For a kernel that loops with `for_each_index`.
inline Grid grid_for(const CudaQueue& queue, std::int64_t count) {
  return {static_cast<unsigned>(plan_blocks(count, kBlockThreads, queue.multiprocessors()))};
}

__device__ __forceinline__ void for_each_index(int count, const auto& visit) {
#pragma unroll 1
  for (int index = blockIdx.x * blockDim.x + threadIdx.x; index < count; index += gridDim.x * blockDim.x) visit(index);
}

/// Rounds four values to bf16, and stores them from `rounded[4 * index]` on.
__device__ __forceinline__ void store_rounded(std::uint16_t* rounded, int index, float4 v) {
  struct alignas(8) Quad {
    __nv_bfloat162 low, high;
  };
  reinterpret_cast<uint2*>(rounded)[index] =
      detail::bit_cast<uint2>(Quad{__floats2bfloat162_rn(v.x, v.y), __floats2bfloat162_rn(v.z, v.w)});
}

}  // namespace shoal::kernels::cuda
