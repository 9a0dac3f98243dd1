// A whole recurrence (see ../recurrence.h) in one kernel. A block takes 8 rows through all the steps. Its operand stays
// in shared memory, and a unit stays with one thread, so a step needs a single barrier.
#pragma once

#include "kernels/device/cuda/streamed_product.cuh"

namespace shoal::kernels::cuda {

/// Each block reads the whole matrix in each step. For more units, cuBLAS's one reading is the quicker.
inline constexpr int kMostFusedUnits = 256;

/// Rounds a matrix of [outputs][inputs] to bf16, and puts its transpose behind it.
struct RoundBothWays {
  const float* weights;
  int outputs, inputs;
  Bf16* rounded;

  SHOAL_FN void operator()(int output, int input, float /*lanes*/) const {
    rounded[output * inputs + input] = rounded[(inputs + input) * outputs + output] =
        __float2bfloat16(weights[output * inputs + input]);
  }
};

template <class Function>
__host__ __device__ int operand_stride(const Function& function) {
  return SharedRows::stride_for(Function::kOperands * function.size);
}

/// `weights` is [kSums][size][kOperands * size]. Shared memory holds two operands of 8 rows.
template <class Function>
__global__ void __launch_bounds__(kBlockThreads, 2)
    recurrence_kernel(const __grid_constant__ Function function, const Bf16* weights) {
#if __CUDA_ARCH__ >= 800
  extern __shared__ uint4 recurrence_operands[];
  const int size = function.size, depth = Function::kOperands * size, stride = operand_stride(function);
  const int first_row = blockIdx.x * kStreamedRows;
  const int rows = min(kStreamedRows, function.rows - first_row);
  SharedRows operand{reinterpret_cast<Bf16*>(recurrence_operands), stride};
  SharedRows next{operand.values + kStreamedRows * stride, stride};
  clear_shared(operand.values, 2 * kStreamedRows * stride);
  __syncthreads();
  if constexpr (!Function::kBackwards) {
    for (int i = threadIdx.x; i < rows * depth; i += blockDim.x)
      operand.set(i / depth, i % depth, function.operands(0)[first_row * depth + i]);
    __syncthreads();
  }

#pragma unroll 1
  for (int done = 0; done < function.steps; ++done) {
    const int step = Function::kBackwards ? function.steps - 1 - done : done;
#pragma unroll 1
    for (int first = warp_index() * kSide; first < size; first += blockDim.x / kWarp * kSide) {
      const auto for_own_units = [&](const auto& visit) {
        repeat<kStreamedSums>([&](int sum) {
          const int row = streamed_row(sum), unit = first + streamed_output(sum);
          if (row < rows && unit < size) visit(sum, row, unit);
        });
      };
      decltype(function.read(0, 0, 0, 0.f)) loaded[kStreamedSums];
      for_own_units([&](int sum, int row, int unit) { loaded[sum] = function.read(step, first_row + row, unit, 0.f); });
      StreamedSums products[Function::kSums][1];
      repeat<Function::kSums>([&](int part) {
        add_streamed_product(products[part], operand, weights + part * size * depth, depth, first, size);
      });
      for_own_units([&](int sum, int row, int unit) {
        float sums[Function::kSums], operands[Function::kOperands];
        repeat<Function::kSums>([&](int part) { sums[part] = products[part][0][sum]; });
        function.finish(step, first_row + row, unit, loaded[sum], sums, operands);
        repeat<Function::kOperands>([&](int part) { next.set(row, part * size + unit, operands[part]); });
      });
    }
    __syncthreads();
    const SharedRows used = operand;
    operand = next;
    next = used;
  }
#endif
}

}  // namespace shoal::kernels::cuda
