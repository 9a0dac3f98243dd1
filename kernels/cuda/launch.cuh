#pragma once

#include "cuda/launch_shapes.h"
#include "cuda/stream.h"

namespace shoal::kernels::cuda {

inline constexpr unsigned kAllLanes = 0xffffffff;

struct Grid {
  dim3 blocks;
  dim3 threads = kBlockThreads;
  std::size_t shared_bytes = 0;
};

template <class... Parameters, class... Arguments>
void launch(const Stream& stream, void (*kernel)(Parameters...), Grid grid, const Arguments&... arguments) {
  const DeviceScope scope(stream.ordinal());
  kernel<<<grid.blocks, grid.threads, grid.shared_bytes, stream.handle()>>>(arguments...);
  check(cudaGetLastError(), "launch a kernel");
}

/// For a kernel that loops with `for_each_index`.
inline Grid grid_for(const Stream& stream, std::int64_t count) {
  return {static_cast<unsigned>(plan_blocks(count, kBlockThreads, stream.multiprocessors(), 8))};
}

template <class Visit>
__device__ __forceinline__ void for_each_index(int count, const Visit& visit) {
#pragma unroll 1
  for (int index = blockIdx.x * blockDim.x + threadIdx.x; index < count; index += gridDim.x * blockDim.x) visit(index);
}

}  // namespace shoal::kernels::cuda
