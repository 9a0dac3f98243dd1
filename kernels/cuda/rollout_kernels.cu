#include <thrust/iterator/counting_iterator.h>

#include <cub/block/block_reduce.cuh>
#include <cub/device/device_select.cuh>

#include "cuda/elementwise.h"
#include "cuda/launch.cuh"
#include "cuda/rollout_kernels.h"

namespace shoal::kernels::cuda {
namespace {

constexpr int kRun = 64;  // samples in one single-precision sum

/// A thread scans one row through time, so a warp's loads are coalesced.
template <class Scan, class Sums = typename Scan::Sums>
__global__ void __launch_bounds__(kBlockThreads, 4)
    scan_rows_kernel(const __grid_constant__ Scan scan, Sums* block_sums) {
  using Reduce = cub::BlockReduce<Sums, kBlockThreads>;
  __shared__ typename Reduce::TempStorage storage;
  Sums sums{};
  for_each_index(scan.rollout.rows, [&](int row) { sums = add_sums(sums, scan(row)); });
  sums = Reduce(storage).Reduce(sums, [](const Sums& a, const Sums& b) { return add_sums(a, b); });
  if (threadIdx.x == 0) block_sums[blockIdx.x] = sums;
}

__global__ void drop_failures_kernel(const __grid_constant__ DropFailures drop) {
  for_each_index(drop.rollout.rows, drop);
}

__global__ void shuffle_kernel(const Shuffle shuffle) {
  const Permutation permutation = shuffle.permutation();
  for_each_index(*shuffle.live_count, [&](int index) { shuffle.place(permutation, index); });
}

/// A thread keeps to one value of the observation. A block covers `width` values of as many samples as fit.
__global__ void __launch_bounds__(kBlockThreads)
    sum_observations_kernel(const ObservedRows rows, const float* mean, int width, ShiftedSums* block_sums) {
  __shared__ ShiftedSums thread_sums[kBlockThreads];
  const int size = rows.size;
  const int samples_at_once = kBlockThreads / width;
  const int column = blockIdx.y * width + threadIdx.x % width;
  const int stride = gridDim.x * samples_at_once;
  ShiftedSums sums{};
  if (threadIdx.x < samples_at_once * width && column < size) {
    const float shift = mean[column];
    for (int sample = blockIdx.x * samples_at_once + threadIdx.x / width; sample < rows.count;) {
      if (!rows.counts(sample)) {
        sample += stride;
        continue;
      }
      const float* value = rows.values + static_cast<std::size_t>(sample) * size + column;
      const float first = *value;
      int count = 0;
      float sum = 0;
      float squares = 0;
#pragma unroll 4
      for (int left = min(kRun, (rows.count - 1 - sample) / stride + 1); left > 0; --left) {
        const bool counts = rows.counts(sample);
        const float shifted = counts ? *value - first : 0;
        count += counts;
        sum += shifted;
        squares += shifted * shifted;
        sample += stride;
        value += static_cast<std::size_t>(stride) * size;
      }
      sums = add_sums(sums, ShiftedSums::of_run(count, first, sum, squares, shift));
    }
  }
  thread_sums[threadIdx.x] = sums;
  __syncthreads();
  if (threadIdx.x >= width || column >= size) return;
  for (int other = 1; other < samples_at_once; ++other) sums = add_sums(sums, thread_sums[other * width + threadIdx.x]);
  block_sums[static_cast<std::size_t>(blockIdx.x) * size + column] = sums;
}

__global__ void update_normalizer_kernel(const NormalizerUpdate update) {
  for_each_index(update.size, [&](int index) { update.apply(index); });
}

__global__ void rescale_values_kernel(const RescaleValues rescale) { rescale(); }

class CudaRolloutKernels final : public RolloutKernels {
 public:
  CudaRolloutKernels(Backend& backend, const Stream& stream, int rows, int steps, int widest)
      : stream_(stream),
        samples_(rows * steps),
        scan_blocks_(grid_for(stream, rows).blocks.x),
        observation_blocks_(plan_blocks(samples_, kBlockThreads / std::clamp(widest, 1, kBlockThreads) * 16,
                                        stream.multiprocessors(), widest > kBlockThreads ? 1 : 8)),
        partials_(backend, std::max(std::size_t{kTerms<AdvantageSums>} * scan_blocks_,
                                    std::size_t{kTerms<ShiftedSums>} * widest * observation_blocks_)),
        select_storage_(backend, select_live(nullptr, 0, nullptr, nullptr, nullptr)) {}

  void sum_episodes(const SumEpisodes& scan, EpisodeSums* sums) override { scan_rows(scan, sums); }
  void estimate_advantages(const EstimateAdvantages& scan, AdvantageSums* sums) override { scan_rows(scan, sums); }

  void count_successes(const CountSuccesses& scan, SuccessSums* sums) override { scan_rows(scan, sums); }
  void drop_failures(const DropFailures& drop) override {
    launch(stream_, drop_failures_kernel, grid_for(stream_, drop.rollout.rows), drop);
  }

  void list_live(const RolloutView& rollout, int* live, int* live_count) override {
    select_live(select_storage_.data(), select_storage_.size(), rollout.active, live, live_count);
  }

  void shuffle(const Shuffle& shuffle) override {
    launch(stream_, shuffle_kernel, grid_for(stream_, divide_up(samples_, 4)), shuffle);
  }

  void sum_observations(const ObservedRows& rows, const float* mean, ShiftedSums* sums) override {
    const int width = std::min(rows.size, kBlockThreads);
    const Grid grid{dim3(observation_blocks_, divide_up(rows.size, width))};
    sum_over_blocks(observation_blocks_, rows.size, sums, [&](ShiftedSums* block_sums) {
      launch(stream_, sum_observations_kernel, grid, rows, mean, width, block_sums);
    });
  }

  void rescale_values(const RescaleValues& rescale) override {
    launch(stream_, rescale_values_kernel, {1, 1}, rescale);
  }

  void update_normalizer(const NormalizerUpdate& update) override {
    launch(stream_, update_normalizer_kernel, grid_for(stream_, update.size), update);
  }

 private:
  /// With null storage, only returns how many bytes of it CUB needs.
  std::size_t select_live(void* storage, std::size_t bytes, const std::uint8_t* active, int* live,
                          int* live_count) const {
    const DeviceScope scope(stream_.ordinal());
    check(cub::DeviceSelect::Flagged(storage, bytes, thrust::counting_iterator<int>(0), active, live, live_count,
                                     samples_, stream_.handle()),
          "list the live samples");
    return bytes;
  }

  template <class Scan>
  void scan_rows(const Scan& scan, typename Scan::Sums* sums) const {
    sum_over_blocks(scan_blocks_, 1, sums, [&](auto* block_sums) {
      launch(stream_, scan_rows_kernel<Scan>, {dim3(scan_blocks_)}, scan, block_sums);
    });
  }

  /// `write` launches the kernel that fills [blocks][count] sums.
  template <class Sums, class Write>
  void sum_over_blocks(int blocks, int count, Sums* total, const Write& write) const {
    if (blocks == 1) return write(total);
    write(reinterpret_cast<Sums*>(partials_.data()));
    sum_partials(stream_, partials_.data(), blocks, count * kTerms<Sums>, reinterpret_cast<double*>(total));
  }

  const Stream& stream_;
  int samples_;
  int scan_blocks_;

  int observation_blocks_;
  Buffer<double> partials_;
  Buffer<std::byte> select_storage_;
};

}  // namespace

std::unique_ptr<RolloutKernels> make_rollout_kernels(Backend& backend, const Stream& stream, int rows, int steps,
                                                     int widest) {
  return std::make_unique<CudaRolloutKernels>(backend, stream, rows, steps, widest);
}

}  // namespace shoal::kernels::cuda
