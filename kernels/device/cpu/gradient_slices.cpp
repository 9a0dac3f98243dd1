#include "kernels/device/cpu/gradient_slices.h"

#include "kernels/device/cpu/thread_pool.h"

namespace shoal::kernels::cpu {

GradientSlices::GradientSlices(Backend backend, int parameters, int wanted) {
  constexpr int kMostFloats = 1 << 26;
  most_ = std::clamp(std::min(wanted, kMostFloats / parameters), 1, kMostSlices);
  stride_ = round_up(parameters + kLossTerms, kCacheLine / sizeof(float));
  others_ = {backend, stride_ * (most_ - 1)};
}

void GradientSlices::add_up(int threads, int slices, int size, float* total) const {
  if (slices <= 1) return;
  parallel_ranges(threads, size, kVectorGrain, [&](IndexRange range, int) {
    detail::vectorized([=, others = others_.data(), stride = stride_] {
      for (int slice = 0; slice + 1 < slices; ++slice) {
        for (int i = range.begin; i < range.end; ++i) total[i] += others[slice * stride + i];
      }
    });
  });
}

}  // namespace shoal::kernels::cpu
