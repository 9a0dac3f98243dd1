#include "cpu/optimizer.h"

#include "cpu/parallel.h"

namespace shoal::kernels::cpu {
namespace {

using detail::FloatLanes;
using detail::load_lanes;
using detail::store_lanes;
using detail::vectorized;

constexpr int kGrain = 4096;  // parameters that are worth waking a thread for
constexpr int kMostSlices = 64;
constexpr int kMostSliceFloats = 1 << 26;

float sum_squares(const float* values, int size) {
  double total = 0;
  vectorized([&] {
    for (int first = 0; first < size; first += kGrain) {
      FloatLanes squares{};
      for (int i = first; i < std::min(size, first + kGrain); i += kLanes) {
        squares += load_lanes(values + i) * load_lanes(values + i);
      }
      total += detail::sum_lanes(squares);
    }
  });
  return static_cast<float>(total);
}

}  // namespace

void add_slices(int threads, const float* slices, int count, std::size_t stride, int size, float* total) {
  if (count == 0) return;
  parallel_ranges(threads, size, kGrain, [&](IndexRange range, int) {
    vectorized([=] {
      for (int slice = 0; slice < count; ++slice) {
        for (int i = range.begin; i < range.end; ++i) total[i] += slices[slice * stride + i];
      }
    });
  });
}

GradientSlices::GradientSlices(Backend& backend, int parameters, int wanted)
    : most_(std::clamp(std::min(wanted, kMostSliceFloats / parameters), 1, kMostSlices)),
      stride_(round_up(parameters + kLossTerms, 16)),
      others_(backend, stride_ * (most_ - 1)) {}

void take_adam_step(int threads, const AdamStep& step) {
  if (step.samples() == 0) return;
  const Adam adam(step, sum_squares(step.gradient, step.size));
  adam.record(step);
  parallel_ranges(threads, step.size / kLanes, kGrain / kLanes, [&](IndexRange vectors, int) {
    vectorized([adam, step, vectors] {
      for (int i = vectors.begin * kLanes; i < vectors.end * kLanes; i += kLanes) {
        FloatLanes parameter = load_lanes(step.parameters + i);
        FloatLanes first = load_lanes(step.first_moment + i);
        FloatLanes second = load_lanes(step.second_moment + i);
        adam.apply(load_lanes(step.gradient + i), parameter, first, second);
        store_lanes(step.parameters + i, parameter);
        store_lanes(step.first_moment + i, first);
        store_lanes(step.second_moment + i, second);
      }
    });
  });
}

}  // namespace shoal::kernels::cpu
