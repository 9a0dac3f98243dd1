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

template <class... Parameters, class... Arguments>
void launch(const CudaQueue& queue, void (*kernel)(Parameters...), Grid grid, const Arguments&... arguments) {
  if (queue.skips_launch()) return;
  const DeviceScope scope(queue.ordinal());
  kernel<<<grid.blocks, grid.threads, grid.shared_bytes, queue.handle()>>>(arguments...);
  check(cudaGetLastError(), "launch a kernel");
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
