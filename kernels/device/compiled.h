// A source that CMake's shoal_device_sources() lists is compiled twice: for the CPU by the C++ compiler, and for CUDA
// by nvcc. It instantiates its templates for CompiledDevice and offers them, and host code picks between the two with
// SHOAL_DISPATCH.
#pragma once

#include "kernels/device/vectors.h"

#ifdef __CUDACC__
#include "kernels/device/cuda/cuda_device.cuh"
#else
#include "kernels/device/cpu/cpu_device.h"
#endif

namespace shoal::kernels {

#ifdef __CUDACC__
using CompiledDevice = CudaDevice<float>;
#else
using CompiledDevice = CpuDevice;
#endif

static_assert(Device<CompiledDevice>);

/// Defines what vectors.h's `apply` calls for the given functor type. Use it within shoal::kernels.
#define SHOAL_APPLIED(...)                                                         \
  template <>                                                                      \
  void for_each_on<CompiledDevice>(Backend backend, const __VA_ARGS__& function) { \
    CompiledDevice(backend).for_each(function.count, function);                    \
  }                                                                                \
  SHOAL_OFFER(for_each_on, __VA_ARGS__)

}  // namespace shoal::kernels
