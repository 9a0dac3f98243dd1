#pragma once

namespace shoal::kernels::cuda {

/// One instruction, with a relative error of 2^-11: less than rounding the result to bf16 adds.
__device__ __forceinline__ float rough_tanh(float x) {
  float y;
  asm("tanh.approx.f32 %0, %1;" : "=f"(y) : "f"(x));
  return y;
}

}  // namespace shoal::kernels::cuda
