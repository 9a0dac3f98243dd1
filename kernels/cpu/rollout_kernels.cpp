#include "cpu/rollout_kernels.h"

#include "cpu/parallel.h"

namespace shoal::kernels::cpu {
namespace {

constexpr int kMostSlices = 64;

/// Adds a run of samples to `sums`.
void add_observations(const ObservedRows& rows, IndexRange samples, const float* mean, float* scratch,
                      ShiftedSums* sums) {
  while (samples.size() > 0 && !rows.counts(samples.begin)) ++samples.begin;
  if (samples.size() == 0) return;
  const std::size_t size = rows.size;
  const float* first = rows.values + samples.begin * size;
  int count = 0;
  float* __restrict sum = scratch;
  float* __restrict squares = scratch + size;
  std::fill_n(scratch, 2 * size, 0.f);
  for (int sample = samples.begin; sample < samples.end; ++sample) {
    if (!rows.counts(sample)) continue;
    ++count;
    const float* observation = rows.values + sample * size;
    for (std::size_t i = 0; i < size; ++i) {
      const float shifted = observation[i] - first[i];
      sum[i] += shifted;
      squares[i] += shifted * shifted;
    }
  }
  for (std::size_t i = 0; i < size; ++i)
    sums[i] = add_sums(sums[i], ShiftedSums::of_run(count, first[i], sum[i], squares[i], mean[i]));
}

class CpuRolloutKernels final : public RolloutKernels {
 public:
  CpuRolloutKernels(int threads, int widest)
      : threads_(threads),
        stride_(round_up(widest, 16) + 16),  // keeps threads off each other's cache lines
        slice_sums_(kMostSlices * stride_),
        scratch_(2 * stride_ * threads) {}

  void sum_episodes(const SumEpisodes& scan, EpisodeSums* sums) override { *sums = sum_rows(scan); }
  void estimate_advantages(const EstimateAdvantages& scan, AdvantageSums* sums) override { *sums = sum_rows(scan); }

  void count_successes(const CountSuccesses& scan, SuccessSums* sums) override { *sums = sum_rows(scan); }
  void drop_failures(const DropFailures& drop) override {
    for (int row = 0; row < drop.rollout.rows; ++row) drop(row);
  }

  void list_live(const RolloutView& rollout, int* live, int* live_count) override {
    int count = 0;
    for (int sample = 0; sample < rollout.sample_count(); ++sample) {
      live[count] = sample;
      count += rollout.active[sample];
    }
    *live_count = count;
  }

  void shuffle(const Shuffle& shuffle) override {
    const Permutation permutation = shuffle.permutation();
    parallel_ranges(threads_, *shuffle.live_count, 512, [&](IndexRange range, int) {
      for (int index = range.begin; index < range.end; ++index) shuffle.place(permutation, index);
    });
  }

  void sum_observations(const ObservedRows& rows, const float* mean, ShiftedSums* sums) override {
    constexpr int kRun = 64;  // samples in one single-precision sum
    const int size = rows.size;
    const int slices = slice_count(rows.count, 8 * kRun, kMostSlices);
    parallel_for(threads_, slices, [&](int slice, int thread) {
      const IndexRange range = even_part(rows.count, slice, slices);
      ShiftedSums* slice_sums = &slice_sums_[slice * stride_];
      std::fill_n(slice_sums, size, ShiftedSums{});
      detail::vectorized([&] {
        for (int first = range.begin; first < range.end; first += kRun) {
          add_observations(rows, {first, std::min(first + kRun, range.end)}, mean, &scratch_[2 * stride_ * thread],
                           slice_sums);
        }
      });
    });
    for (int i = 0; i < size; ++i) {
      sums[i] = {};
      for (int slice = 0; slice < slices; ++slice) sums[i] = add_sums(sums[i], slice_sums_[slice * stride_ + i]);
    }
  }

  void rescale_values(const RescaleValues& rescale) override { rescale(); }

  void update_normalizer(const NormalizerUpdate& update) override {
    for (int i = 0; i < update.size; ++i) update.apply(i);
  }

 private:
  template <class Scan>
  typename Scan::Sums sum_rows(const Scan& scan) const {
    using Sums = typename Scan::Sums;
    std::array<Sums, kMostSlices> slice_sums{};
    const int slices = slice_count(scan.rollout.rows, 64, kMostSlices);
    parallel_for(threads_, slices, [&](int slice, int) {
      const IndexRange rows = even_part(scan.rollout.rows, slice, slices);
      Sums sums{};
      for (int row = rows.begin; row < rows.end; ++row) sums = add_sums(sums, scan(row));
      slice_sums[slice] = sums;
    });
    Sums total{};
    for (int slice = 0; slice < slices; ++slice) total = add_sums(total, slice_sums[slice]);
    return total;
  }

  int threads_;
  std::size_t stride_;
  std::vector<ShiftedSums> slice_sums_;  // [slice][stride]
  std::vector<float> scratch_;           // [thread][2 * stride]
};

}  // namespace

std::unique_ptr<RolloutKernels> make_rollout_kernels(int threads, int widest) {
  return std::make_unique<CpuRolloutKernels>(threads, widest);
}

}  // namespace shoal::kernels::cpu
