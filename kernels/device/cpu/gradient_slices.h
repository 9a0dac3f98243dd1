#pragma once

#include "kernels/device/matrix.h"

namespace shoal::kernels::cpu {

/// Buffers for partial gradients that threads sum in parallel. Slice 0 is summed directly into the total.
class GradientSlices {
 public:
  GradientSlices() = default;
  /// Allocates fewer than `wanted` slices if they would be too many or too large.
  GradientSlices(Backend backend, int parameters, int wanted);

  int most() const { return most_; }
  float* sums(int slice, float* total) const { return slice == 0 ? total : others_.data() + (slice - 1) * stride_; }
  /// Adds the other slices to the total, in order.
  void add_up(int threads, int slices, int size, float* total) const;

 private:
  int most_ = 1;
  std::size_t stride_ = 0;
  Buffer<float> others_;
};

}  // namespace shoal::kernels::cpu
