// Tensor-core products of a few rows in shared memory with a bf16 matrix that stays in the caches. They suit work with
// too few rows to repay copying the matrix. For compute capability 8.0 and up.
//
// A warp takes 16 outputs of 8 rows. Each lane ends with four of the sums, at `streamed_row` and `streamed_output`, so
// the lanes cover whole 32-byte sectors of a [row][output] array of floats.
#pragma once

#include "kernels/device/cuda/tensor_core.cuh"

namespace shoal::kernels::cuda {

inline constexpr int kStreamedRows = 8;
inline constexpr int kStreamedSums = 4;

__device__ __forceinline__ int streamed_row(int sum) { return lane_index() % 4 * 2 + sum % 2; }
__device__ __forceinline__ int streamed_output(int sum) { return lane_index() / 4 + sum / 2 * 8; }

struct StreamedSums {
  __device__ float operator[](int sum) const { return sum % 2 == 0 ? pairs[sum / 2].x : pairs[sum / 2].y; }

  float2 pairs[2] = {};
};

/// Rows of bf16 in shared memory, of which the values past a row's width must be finite.
struct SharedRows {
  /// Two rows that lanes read together then lie in different banks.
  __host__ __device__ static int stride_for(int width) { return round_up(width, 64) + 32; }

  __device__ void set(int row, int column, float value) const {
    values[row * stride + column] = __float2bfloat16(value);
  }

  Bf16* values;
  int stride;
};

/// The whole block calls this, and then synchronises.
__device__ __forceinline__ void clear_shared(Bf16* values, int count) {
  for (int i = threadIdx.x; i < count / kRowPadding; i += blockDim.x) reinterpret_cast<uint4*>(values)[i] = uint4{};
}

/// Adds the products of `kTiles` times 8 rows with outputs [first, first + 16) of `weights`, which is [output][depth].
/// Outputs from `end` on repeat the last one. A lane loads eight neighbouring values of both factors, which is not the
/// instruction's order, but a sum's terms may come in any.
template <int kTiles>
__device__ __forceinline__ void add_streamed_product(StreamedSums (&sums)[kTiles], const SharedRows& rows,
                                                     const Bf16* weights, int depth, int first, int end) {
  const int offset = lane_index() % 4 * kRowPadding;
  const Bf16* upper = weights + min(first + streamed_output(0), end - 1) * depth + offset;
  const Bf16* lower = weights + min(first + streamed_output(2), end - 1) * depth + offset;
  const Bf16* row = rows.values + lane_index() / 4 * rows.stride + offset;
#pragma unroll(4 / kTiles)  // more tiles leave fewer registers for loading ahead
  for (int k = 0; k < depth; k += 2 * kSide) {
    const uint4 a = k + offset < depth ? __ldg(reinterpret_cast<const uint4*>(upper + k)) : uint4{};
    const uint4 b = k + offset < depth ? __ldg(reinterpret_cast<const uint4*>(lower + k)) : uint4{};
#pragma unroll
    for (int tile = 0; tile < kTiles; ++tile) {
      const uint4 x = *reinterpret_cast<const uint4*>(row + tile * kStreamedRows * rows.stride + k);
      multiply_add_half(sums[tile].pairs[0], sums[tile].pairs[1], {{a.x, b.x, a.y, b.y}}, x.x, x.y);
      multiply_add_half(sums[tile].pairs[0], sums[tile].pairs[1], {{a.z, b.z, a.w, b.w}}, x.z, x.w);
    }
  }
}

}  // namespace shoal::kernels::cuda
