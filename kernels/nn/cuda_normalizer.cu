#include "kernels/device/compiled.h"
#include "kernels/nn/normalizer.h"

namespace shoal::kernels {
namespace {

using namespace cuda;

constexpr int kRun = 64;  // samples in one single-precision sum

/// A thread keeps to one value of the observation. A block covers `width` values of as many samples as fit.
template <ObservationType kType>
struct SumObservationsKernel {
  ActiveRows rows;
  const float* shifts;
  int width;
  ShiftedSums* block_sums;

  __device__ __forceinline__ void operator()() const {
    __shared__ ShiftedSums thread_sums[kBlockThreads];
    const int size = rows.size;
    const int samples_at_once = kBlockThreads / width;
    const int column = blockIdx.y * width + threadIdx.x % width;
    const int stride = gridDim.x * samples_at_once;
    ShiftedSums sums{};
    if (threadIdx.x < samples_at_once * width && column < size) {
      const float shift = shifts[column];
      for (int sample = blockIdx.x * samples_at_once + threadIdx.x / width; sample < rows.count;) {
        if (!rows.counts(sample)) {
          sample += stride;
          continue;
        }
        EncodedRows row = EncodedRows(rows.values.data, kType).from(sample, size);
        const float first = row[column];
        int count = 0;
        float sum = 0;
        float squares = 0;
#pragma unroll 4
        for (int left = min(kRun, (rows.count - 1 - sample) / stride + 1); left > 0; --left) {
          const bool counts = rows.counts(sample);
          const float shifted = counts ? row[column] - first : 0;
          count += counts;
          sum += shifted;
          squares += shifted * shifted;
          sample += stride;
          row = row.from(stride, size);
        }
        sums = add_sums(sums, ShiftedSums::of_run(count, first, sum, squares, shift));
      }
    }
    thread_sums[threadIdx.x] = sums;
    __syncthreads();
    if (threadIdx.x >= width || column >= size) return;
    for (int other = 1; other < samples_at_once; ++other)
      sums = add_sums(sums, thread_sums[other * width + threadIdx.x]);
    block_sums[static_cast<std::size_t>(blockIdx.x) * size + column] = sums;
  }
};

}  // namespace

template <>
SumColumns make_column_sums<CudaDevice<float>>(Backend backend, int most_rows, int widest) {
  const CudaQueue& queue = CudaQueue::of(backend);
  const int blocks = plan_blocks(most_rows, kBlockThreads / std::clamp(widest, 1, kBlockThreads) * 16,
                                 queue.multiprocessors(), widest > kBlockThreads ? 1 : kBlocksPerMultiprocessor);
  const Buffer<ShiftedSums> block_sums(backend, static_cast<std::size_t>(widest) * blocks);
  return [=, &queue](const ActiveRows& rows, const float* shift, ShiftedSums* sums) {
    const int width = std::min(rows.size, kBlockThreads);
    ShiftedSums* parts = blocks > 1 ? block_sums.data() : sums;
    using enum ObservationType;
    const Grid grid{dim3(blocks, divide_up(rows.size, width))};
    switch (rows.values.type) {
      case kFloat:
        launch(queue, grid, SumObservationsKernel<kFloat>{rows, shift, width, parts});
        break;
      case kByte:
        launch(queue, grid, SumObservationsKernel<kByte>{rows, shift, width, parts});
        break;
      case kBit:
        launch(queue, grid, SumObservationsKernel<kBit>{rows, shift, width, parts});
    }
    if (blocks > 1) sum_partials(queue, &parts->count, blocks, rows.size * kTerms<ShiftedSums>, &sums->count);
  };
}
SHOAL_OFFER(make_column_sums)

SHOAL_APPLIED(PoolSums)
SHOAL_APPLIED(NormalizerUpdate)

}  // namespace shoal::kernels
