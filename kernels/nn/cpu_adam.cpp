#include "kernels/device/cpu/cpu_device.h"
#include "kernels/nn/adam.h"

namespace shoal::kernels {
namespace {

using namespace cpu;
using detail::FloatLanes;
using detail::load_lanes;

float sum_squares(const float* values, int size) {
  double total = 0;
  detail::vectorized([&] {
    for (int first = 0; first < size; first += kVectorGrain) {
      FloatLanes squares{};
      for (int i = first; i < std::min(size, first + kVectorGrain); i += kLanes) {
        squares += load_lanes(values + i) * load_lanes(values + i);
      }
      total += detail::sum_lanes(squares);
    }
  });
  return static_cast<float>(total);
}

}  // namespace

template <>
void take_adam_step<CpuDevice>(Backend backend, const AdamStep& step, const Parameters& all) {
  if (step.samples() == 0) return;
  const Adam adam(step, sum_squares(step.gradient, step.size));
  adam.record(step);
  parallel_ranges(threads_of(backend), step.size / kLanes, kVectorGrain / kLanes, [&](IndexRange vectors, int) {
    detail::vectorized([adam, step, vectors] {
      for (int i = vectors.begin * kLanes; i < vectors.end * kLanes; i += kLanes) {
        FloatLanes parameter = load_lanes(step.parameters + i);
        FloatLanes first = load_lanes(step.first_moment + i);
        FloatLanes second = load_lanes(step.second_moment + i);
        adam.apply(load_lanes(step.gradient + i), parameter, first, second);
        store(step.parameters + i, parameter);
        store(step.first_moment + i, first);
        store(step.second_moment + i, second);
      }
    });
  });
  const auto first = static_cast<int>(step.parameters - all.values);
  CpuDevice::refresh(all, {first, first + step.size});
}

}  // namespace shoal::kernels
