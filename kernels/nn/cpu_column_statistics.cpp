#include "kernels/device/cpu/cpu_device.h"
#include "kernels/nn/normalizer.h"

namespace shoal::kernels {
namespace {

using namespace cpu;

/// Adds a run of samples to `sums`.
void add_observations(const ActiveRows& rows, IndexRange samples, const float* shift, float* scratch,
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
    sums[i] = add_sums(sums[i], ShiftedSums::of_run(count, first[i], sum[i], squares[i], shift[i]));
}

class CpuColumnStatistics final : public ColumnStatistics {
 public:
  CpuColumnStatistics(int threads, int widest)
      : threads_(threads),
        stride_(round_up(widest, 16) + 16),  // keeps threads off each other's cache lines
        slice_sums_(kMostSlices * stride_),
        scratch_(2 * stride_ * threads) {}

  void sum(const ActiveRows& rows, const float* shift, ShiftedSums* sums) override {
    constexpr int kRun = 64;  // samples in one single-precision sum
    const int size = rows.size;
    const int slices = slice_count(rows.count, 8 * kRun, kMostSlices);
    parallel_for(threads_, slices, [&](int slice, int thread) {
      const IndexRange range = even_part(rows.count, slice, slices);
      ShiftedSums* slice_sums = &slice_sums_[slice * stride_];
      std::fill_n(slice_sums, size, ShiftedSums{});
      detail::vectorized([&] {
        for (int first = range.begin; first < range.end; first += kRun) {
          add_observations(rows, {first, std::min(first + kRun, range.end)}, shift, &scratch_[2 * stride_ * thread],
                           slice_sums);
        }
      });
    });
    for (int i = 0; i < size; ++i) {
      sums[i] = {};
      for (int slice = 0; slice < slices; ++slice) sums[i] = add_sums(sums[i], slice_sums_[slice * stride_ + i]);
    }
  }

 private:
  int threads_;
  std::size_t stride_;
  std::vector<ShiftedSums> slice_sums_;  // [slice][stride]
  std::vector<float> scratch_;           // [thread][2 * stride]
};

}  // namespace

template <>
std::unique_ptr<ColumnStatistics> make_column_statistics<CpuDevice>(Backend backend, int /*most_rows*/, int widest) {
  return std::make_unique<CpuColumnStatistics>(threads_of(backend), widest);
}

}  // namespace shoal::kernels
