// 16 x 16 blocks of a matrix, held across a warp's registers as mma.sync wants them. For compute capability 8.0 and up.
//
// Each lane holds four pairs of neighbouring columns, at `pair_row` and `pair_column`. Sums come out of a product in
// the layout that the next product's left operand takes, so activations pass from layer to layer in registers.
#pragma once

#include "cuda/launch.cuh"
#include "cuda/optimizer.h"

namespace shoal::kernels::cuda {

inline constexpr int kSide = 16;
inline constexpr int kPairs = 4;

__device__ __forceinline__ int lane_index() { return threadIdx.x % kWarp; }
__device__ __forceinline__ int warp_index() { return threadIdx.x / kWarp; }
__device__ __forceinline__ int pair_row(int pair) { return lane_index() / 4 + pair % 2 * 8; }
__device__ __forceinline__ int pair_column(int pair) { return lane_index() % 4 * 2 + pair / 2 * 8; }

/// Of bf16.
struct Operand {
  std::uint32_t pairs[kPairs];

  /// Swaps the two 8 x 8 quarters off the diagonal.
  __device__ Operand crossed() const { return {{pairs[0], pairs[2], pairs[1], pairs[3]}}; }
};

struct Sums {
  float2 pairs[kPairs];
};

__device__ __forceinline__ std::uint32_t round_pair(float2 pair) {
  return detail::bit_cast<std::uint32_t>(__float22bfloat162_rn(pair));
}

/// Adds to eight columns of sums, given as their two pairs.
__device__ __forceinline__ void multiply_add_half(float2& upper, float2& lower, const Operand& a, std::uint32_t b0,
                                                  std::uint32_t b1) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, "
      "%3};"
      : "+f"(upper.x), "+f"(upper.y), "+f"(lower.x), "+f"(lower.y)
      : "r"(a.pairs[0]), "r"(a.pairs[1]), "r"(a.pairs[2]), "r"(a.pairs[3]), "r"(b0), "r"(b1));
}

/// sums += a * transpose(b).
__device__ __forceinline__ void multiply_add(Sums& sums, const Operand& a, const Operand& b) {
  multiply_add_half(sums.pairs[0], sums.pairs[1], a, b.pairs[0], b.pairs[2]);
  multiply_add_half(sums.pairs[2], sums.pairs[3], a, b.pairs[1], b.pairs[3]);
}

/// A matrix in shared memory. Sixteen spare bytes in each row put the eight rows of an ldmatrix in different banks.
template <int kRows, int kColumns>
struct alignas(16) SharedMatrix {
  static constexpr int kStride = kColumns + 8;

  /// Blocks are numbered in sixteens.
  __device__ Operand load(int block_row, int block_column) const {
    Operand block;
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(block.pairs[0]), "=r"(block.pairs[1]), "=r"(block.pairs[2]), "=r"(block.pairs[3])
                 : "r"(address(block_row, block_column))
                 : "memory");
    return block;
  }

  __device__ Operand load_transposed(int block_row, int block_column) const {
    Operand block;
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(block.pairs[0]), "=r"(block.pairs[1]), "=r"(block.pairs[2]), "=r"(block.pairs[3])
                 : "r"(address(block_row, block_column))
                 : "memory");
    return block.crossed();  // the instruction transposes each quarter where it stands
  }

  template <int kBlocks>
  __device__ void store(int block_row, const Operand (&blocks)[kBlocks]) {
    auto* corner = reinterpret_cast<std::uint32_t*>(&values[block_row * kSide + pair_row(0)][pair_column(0)]);
#pragma unroll
    for (int block = 0; block < kBlocks; ++block) {
#pragma unroll
      for (int pair = 0; pair < kPairs; ++pair) {
        corner[(pair % 2 * 8 * kStride + block * kSide + pair / 2 * 8) / 2] = blocks[block].pairs[pair];
      }
    }
  }

  /// Eight values of a row.
  __device__ uint4& octet(int row, int index) { return reinterpret_cast<uint4*>(values[row])[index]; }

  /// By the whole block: `fetch(row, index)` gives each octet.
  template <class Fetch>
  __device__ void fill(const Fetch& fetch) {
    constexpr unsigned kOctets = kColumns / 8;
    for (unsigned i = threadIdx.x; i < kRows * kOctets; i += blockDim.x) {
      octet(i / kOctets, i % kOctets) = fetch(i / kOctets, i % kOctets);
    }
  }

  Bf16 values[kRows][kStride];

 private:
  __device__ std::uint32_t address(int block_row, int block_column) const {
    const auto lanes_row = __cvta_generic_to_shared(&values[lane_index() % kSide][lane_index() / kSide * 8]);
    return static_cast<std::uint32_t>(lanes_row) + (block_row * kStride + block_column) * kSide * sizeof(Bf16);
  }
};

}  // namespace shoal::kernels::cuda
