#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>

#include "kernels/device/cuda/elementwise.h"
#include "kernels/device/cuda/launch.cuh"

namespace shoal::kernels::cuda {
namespace {

constexpr int kSlices = kBlockThreads / kWarp;

struct ClearKernel {
  std::uint8_t* memory;
  std::size_t bytes;

  __device__ __forceinline__ void operator()() const {
    const std::size_t first = blockIdx.x * blockDim.x + threadIdx.x, threads = gridDim.x * blockDim.x;
    const std::size_t words = reinterpret_cast<std::uintptr_t>(memory) % sizeof(uint4) == 0 ? bytes / sizeof(uint4) : 0;
    for (std::size_t index = first; index < words; index += threads) reinterpret_cast<uint4*>(memory)[index] = uint4{};
    for (std::size_t index = words * sizeof(uint4) + first; index < bytes; index += threads) memory[index] = 0;
  }
};

struct CopyRowsKernel {
  RowCopy copy;

  __device__ __forceinline__ void operator()() const {
    const std::size_t threads = gridDim.x * blockDim.x;
    for (std::size_t index = blockIdx.x * blockDim.x + threadIdx.x; index < copy.rows * copy.width; index += threads) {
      const std::size_t row = copy.rows > 1 ? index / copy.width : 0;
      const std::size_t column = index - row * copy.width;
      static_cast<int*>(copy.to)[row * copy.to_stride + column] =
          static_cast<const int*>(copy.from)[row * copy.from_stride + column];
    }
  }
};

struct RoundKernel {
  const float* values;
  int count;
  std::uint16_t* rounded;

  __device__ __forceinline__ void operator()() const {
    for_each_index(count / 4, [&](int i) { store_rounded(rounded, i, reinterpret_cast<const float4*>(values)[i]); });
  }
};

struct SwitchStageKernel {
  StageClock* clock;
  Stage stage;

  __device__ __forceinline__ void operator()() const {
    std::uint64_t nanoseconds;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds));
    clock->switch_to(stage, nanoseconds);
  }
};

/// A block takes 32 columns, and each of its warps a slice of the partials.
template <class T>
struct SumPartialsKernel {
  const T* partials;
  int count;
  int size;
  T* total;
  bool accumulate;

  __device__ __forceinline__ void operator()() const {
    __shared__ T slice_sums[kSlices][kWarp];
    const int column = blockIdx.x * kWarp + threadIdx.x;
    T sum = 0;
    if (column < size) {
#pragma unroll 4
      for (int row = threadIdx.y; row < count; row += blockDim.y)
        sum += __ldg(partials + static_cast<std::size_t>(row) * size + column);
    }
    slice_sums[threadIdx.y][threadIdx.x] = sum;
    __syncthreads();
    if (threadIdx.y != 0 || column >= size) return;
#pragma unroll 1
    for (int slice = 1; slice < blockDim.y; ++slice) sum += slice_sums[slice][threadIdx.x];
    total[column] = accumulate ? total[column] + sum : sum;
  }
};

/// The flags of a selection, in a span for each block.
struct FlagSpans {
  __device__ IndexRange own() const {
    return even_part(count, static_cast<int>(blockIdx.x), static_cast<int>(gridDim.x));
  }

  const std::uint8_t* flags;
  int count;
  int* span_totals;  // how many are set in each
};

using CountReduce = cub::BlockReduce<int, kBlockThreads>;

struct CountFlagsKernel {
  FlagSpans spans;

  __device__ __forceinline__ void operator()() const {
    __shared__ CountReduce::TempStorage storage;
    const IndexRange span = spans.own();
    int set = 0;
    for (int index = span.begin + threadIdx.x; index < span.end; index += kBlockThreads) set += spans.flags[index] != 0;
    set = CountReduce(storage).Sum(set);
    if (threadIdx.x == 0) spans.span_totals[blockIdx.x] = set;
  }
};

struct ListFlagsKernel {
  static constexpr int kFlagsPerThread = 4;

  FlagSpans spans;
  int *indices, *found;

  __device__ __forceinline__ void operator()() const {
    using Scan = cub::BlockScan<int, kBlockThreads, cub::BLOCK_SCAN_WARP_SCANS>;
    __shared__ Scan::TempStorage storage;
    int earlier = 0, position = 0, listed = 0;
    for (int block = threadIdx.x; block < blockIdx.x; block += kBlockThreads) earlier += spans.span_totals[block];
    Scan(storage).ExclusiveSum(earlier, position, listed);
    const IndexRange span = spans.own();
    for (int tile = span.begin; tile < span.end; tile += kBlockThreads * kFlagsPerThread) {
      const int first = tile + threadIdx.x * kFlagsPerThread;
      unsigned set = 0;
#pragma unroll
      for (int i = 0; i < kFlagsPerThread; ++i) set |= (first + i < span.end && spans.flags[first + i] != 0) << i;
      int in_tile = 0;
      __syncthreads();
      Scan(storage).ExclusiveSum(__popc(set), position, in_tile);
      for (position += listed; set != 0; set &= set - 1) indices[position++] = first + __ffs(set) - 1;
      listed += in_tile;
    }
    if (blockIdx.x + 1 == gridDim.x && threadIdx.x == 0) *found = listed;
  }
};

}  // namespace

void clear_bytes(const CudaQueue& queue, void* memory, std::size_t bytes) {
  const Grid grid = grid_for(queue, divide_up(bytes, sizeof(uint4)));
  Command command = command_of(queue, grid, ClearKernel{static_cast<std::uint8_t*>(memory), bytes});
  command.issue = [=, &queue, shared = command.issue](const Command::Table& table) {
    table.copies > 1 ? shared(table) : check(cudaMemsetAsync(memory, 0, bytes, queue.handle()), "clear memory");
  };
  queue.submit(std::move(command));
}

void copy_rows(const CudaQueue& queue, const RowCopy& copy) {
  launch(queue, grid_for(queue, copy.rows * copy.width), CopyRowsKernel{copy});
}

bool may_multiply_in_bf16(const CudaQueue& queue) {
  const DeviceScope scope(queue.ordinal());
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, run_alone<RoundKernel>), "load a kernel");
  return queue.may_round() && attributes.ptxVersion >= 80;
}

void round_to_bf16(const CudaQueue& queue, const float* values, int count, std::uint16_t* rounded) {
  launch(queue, grid_for(queue, count / 4), RoundKernel{values, count, rounded});
}

void switch_stage(const CudaQueue& queue, StageClock* clock, Stage stage) {
  Command command = command_of(queue, {1, 1}, SwitchStageKernel{clock, stage});
  command.issue = [issue = command.issue](const Command::Table& table) {
    issue({table.first, nullptr, 1});
  };  // one clock
  queue.submit(std::move(command));
}

template <class T>
void sum_partials(const CudaQueue& queue, const T* partials, int count, int size, T* total, bool accumulate) {
  const Grid grid{dim3(divide_up(size, kWarp)), dim3(kWarp, std::min(divide_up(count, 4), kSlices))};
  launch(queue, grid, SumPartialsKernel<T>{partials, count, size, total, accumulate});
}

template void sum_partials(const CudaQueue&, const float*, int, int, float*, bool);
template void sum_partials(const CudaQueue&, const double*, int, int, double*, bool);

Selector make_selector(Backend backend, int count) {
  const CudaQueue& queue = CudaQueue::of(backend);
  const int blocks = plan_blocks(count, 16 * kBlockThreads, queue.multiprocessors());
  const Buffer<int> span_totals(backend, blocks);
  return [=, &queue](const std::uint8_t* flags, int* indices, int* found) {
    const FlagSpans spans{flags, count, span_totals.data()};
    if (blocks > 1) launch(queue, {dim3(blocks)}, CountFlagsKernel{spans});
    launch(queue, {dim3(blocks)}, ListFlagsKernel{spans, indices, found});
  };
}

}  // namespace shoal::kernels::cuda
