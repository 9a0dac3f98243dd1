#pragma once

#include <cuda_bf16.h>

#include "backend.h"
#include "cuda/stream.h"

namespace shoal::kernels::cuda {

using Bf16 = __nv_bfloat16;

/// Steps the fp32 parameters, and keeps the bf16 copy that tensor cores read in step with them.
class Optimizer {
 public:
  Optimizer(Backend& backend, const Stream& stream, const float* parameters, int size, bool keeps_copy);

  /// Laid out as the parameters are.
  const Bf16* rounded() const { return rounded_.data(); }

  void refresh_copy() const;
  void step(const AdamStep& step) const;

 private:
  const Stream& stream_;
  const float* parameters_;
  int blocks_;
  Buffer<Bf16> rounded_;
  Buffer<float> block_squares_;  // empty where each block can afford to take the whole norm itself
};

}  // namespace shoal::kernels::cuda
