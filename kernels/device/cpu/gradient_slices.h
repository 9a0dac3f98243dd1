#pragma once

#include "kernels/device/cpu/thread_pool.h"
#include "kernels/device/matrix.h"

namespace shoal::kernels::cpu {

/// Buffers for partial gradients that threads sum in parallel. Slice 0 is summed directly into the total.
class GradientSlices {
 public:
  GradientSlices() = default;

  /// Allocates fewer than `wanted` slices if they would be too many or too large.
  GradientSlices(Backend backend, int parameters, int wanted) {
    constexpr int kMostFloats = 1 << 26;
    most_ = std::clamp(std::min(wanted, kMostFloats / parameters), 1, kMostSlices);
    stride_ = round_up(parameters + kLossTerms, kCacheLine / sizeof(float));
    others_ = {backend, stride_ * (most_ - 1)};
  }

  int most() const { return most_; }
  float* sums(int slice, float* total) const { return slice == 0 ? total : others_.data() + (slice - 1) * stride_; }

  /// Adds the other slices to the total, in order.
  void add_up(int threads, int slices, int size, float* total) const {
    if (slices <= 1) return;
    parallel_ranges(threads, size, kVectorGrain, [&](IndexRange range, int) {
      detail::vectorized([=, others = others_.data(), stride = stride_] {
        for (int slice = 0; slice + 1 < slices; ++slice) {
          for (int i = range.begin; i < range.end; ++i) total[i] += others[slice * stride + i];
        }
      });
    });
  }

 private:
  int most_ = 1;
  std::size_t stride_ = 0;
  Buffer<float> others_;
};

}  // namespace shoal::kernels::cpu
