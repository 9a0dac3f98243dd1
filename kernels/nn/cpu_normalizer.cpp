#include "kernels/device/compiled.h"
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
  int count = 0;
  float* __restrict sum = scratch;
  float* __restrict squares = scratch + size;
  std::fill_n(scratch, 2 * size, 0.f);
  const auto floats_of = [&](int sample, float* room) -> const float* {
    const EncodedRows row = rows.values.from(sample, rows.size);
    if (row.are_floats()) return row.floats();
    int i = 0;
    for (; i + kLanes <= rows.size; i += kLanes) store(room + i, row.lanes(i));
    for (; i < rows.size; ++i) room[i] = row[i];
    return room;
  };
  const float* first = floats_of(samples.begin, scratch + 2 * size);
  for (int sample = samples.begin; sample < samples.end; ++sample) {
    if (!rows.counts(sample)) continue;
    ++count;
    const float* observation = floats_of(sample, scratch + 3 * size);
    for (std::size_t i = 0; i < size; ++i) {
      const float shifted = observation[i] - first[i];
      sum[i] += shifted;
      squares[i] += shifted * shifted;
    }
  }
  for (std::size_t i = 0; i < size; ++i)
    sums[i] = add_sums(sums[i], ShiftedSums::of_run(count, first[i], sum[i], squares[i], shift[i]));
}

}  // namespace

template <>
SumColumns make_column_sums<CpuDevice>(Backend backend, int /*most_rows*/, int widest) {
  constexpr int kRun = 64;  // samples in one single-precision sum
  const int threads = threads_of(backend);
  const std::size_t stride = round_up(widest, 16) + 16;                 // keeps threads off each other's cache lines
  const Buffer<ShiftedSums> slice_sums(backend, kMostSlices * stride);  // [slice][stride]
  const Buffer<float> scratch(backend, 4 * stride * threads);           // [thread][4 * stride]
  return [=](const ActiveRows& rows, const float* shift, ShiftedSums* sums) {
    const int slices = slice_count(rows.count, 8 * kRun, kMostSlices);
    parallel_for(threads, slices, [&](int slice, int thread) {
      const IndexRange range = even_part(rows.count, slice, slices);
      ShiftedSums* own = slice_sums.data() + slice * stride;
      std::fill_n(own, rows.size, ShiftedSums{});
      detail::vectorized([&] {
        for (int first = range.begin; first < range.end; first += kRun) {
          const IndexRange run{first, std::min(first + kRun, range.end)};
          add_observations(rows, run, shift, scratch.data() + 4 * stride * thread, own);
        }
      });
    });
    for (int i = 0; i < rows.size; ++i) {
      sums[i] = {};
      for (int slice = 0; slice < slices; ++slice) sums[i] = add_sums(sums[i], slice_sums.data()[slice * stride + i]);
    }
  };
}

SHOAL_APPLIED(PoolSums)
SHOAL_APPLIED(NormalizerUpdate)

}  // namespace shoal::kernels
