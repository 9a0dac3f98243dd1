// The passes over all parameters that follow each minibatch.
#pragma once

#include "backend.h"

namespace shoal::kernels::cpu {

/// Adds `count` vectors of `size`, which lie `stride` apart, to `total` in order.
void add_slices(int threads, const float* slices, int count, std::size_t stride, int size, float* total);

/// Room for the parts of a gradient that threads sum side by side. The first part goes straight to the total.
class GradientSlices {
 public:
  GradientSlices() = default;
  /// It takes fewer than `wanted` where they would be very many or very large.
  GradientSlices(Backend& backend, int parameters, int wanted);

  int most() const { return most_; }
  float* sums(int slice, float* total) const { return slice == 0 ? total : others_.data() + (slice - 1) * stride_; }
  void add_up(int threads, int slices, int size, float* total) const {
    add_slices(threads, others_.data(), slices - 1, stride_, size, total);
  }

 private:
  int most_ = 1;
  std::size_t stride_ = 0;
  Buffer<float> others_;
};

void take_adam_step(int threads, const AdamStep& step);

}  // namespace shoal::kernels::cpu
