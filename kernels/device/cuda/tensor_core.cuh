// 16 x 16 blocks of a matrix, held across a warp's registers as mma.sync wants them. For compute capability 8.0 and up.
//
// Each lane holds four pairs of neighbouring columns, at `pair_row` and `pair_column`. Sums come out of a product in
// the layout that the next product's left operand takes, so activations pass from layer to layer in registers.
#pragma once

#include "kernels/device/cuda/launch.cuh"

namespace shoal::kernels::cuda {

inline constexpr int kSide = 16;
inline constexpr int kPairs = 4;

__device__ __forceinline__ int lane_index() { return threadIdx.x % kWarp; }
__device__ __forceinline__ int warp_index() { return threadIdx.x / kWarp; }
__device__ __forceinline__ int pair_row(int pair) { return lane_index() / 4 + pair % 2 * 8; }
__device__ __forceinline__ int pair_column(int pair) { return lane_index() % 4 * 2 + pair / 2 * 8; }

template <int kValue>
struct Constant {
  __device__ constexpr operator int() const { return kValue; }
};

/// A loop whose index is a constant expression, and so can be a template argument.
template <int kCount, class Visit>
__device__ __forceinline__ void unrolled(const Visit& visit) {
  if constexpr (kCount > 0) {
    unrolled<kCount - 1>(visit);
    visit(Constant<kCount - 1>{});
  }
}

/// A block of bf16.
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

__device__ __forceinline__ Operand transposed(const Operand& block) {
  Operand result = block.crossed();
#pragma unroll
  for (std::uint32_t& quarter : result.pairs)
    asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(quarter));
  return result;
}

/// a * b + c on pairs of bf16. CUDA's own functions wrap the instruction in moves.
__device__ __forceinline__ std::uint32_t multiply_add_pairs(std::uint32_t a, std::uint32_t b, std::uint32_t c) {
  std::uint32_t result;
  asm("fma.rn.bf16x2 %0, %1, %2, %3;" : "=r"(result) : "r"(a), "r"(b), "r"(c));
  return result;
}

inline constexpr std::uint32_t kPairOfOnes = 0x3f803f80;

/// Adds to eight columns of sums, given as their two pairs.
__device__ __forceinline__ void multiply_add_half(float2& upper, float2& lower, const Operand& a, std::uint32_t b0,
                                                  std::uint32_t b1) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
      "{%10, %11, %12, %13};"
      : "=f"(upper.x), "=f"(upper.y), "=f"(lower.x), "=f"(lower.y)
      : "r"(a.pairs[0]), "r"(a.pairs[1]), "r"(a.pairs[2]), "r"(a.pairs[3]), "r"(b0), "r"(b1), "f"(upper.x),
        "f"(upper.y), "f"(lower.x), "f"(lower.y));
}

/// Sets eight columns of sums to a product of depth 8. `a` is the upper and the lower quarter.
__device__ __forceinline__ void multiply_quarters(float2& upper, float2& lower, uint2 a, std::uint32_t b) {
  asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.bf16.bf16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%7, %7, %7, %7};"
               : "=f"(upper.x), "=f"(upper.y), "=f"(lower.x), "=f"(lower.y)
               : "r"(a.x), "r"(a.y), "r"(b), "f"(0.f));
}

/// sums += a * transpose(b).
__device__ __forceinline__ void multiply_add(Sums& sums, const Operand& a, const Operand& b) {
  multiply_add_half(sums.pairs[0], sums.pairs[1], a, b.pairs[0], b.pairs[2]);
  multiply_add_half(sums.pairs[2], sums.pairs[3], a, b.pairs[1], b.pairs[3]);
}

/// Starts to copy 16 bytes to shared memory, or zeros unless `is_wanted`. `from` must be valid either way.
__device__ __forceinline__ void start_vector_copy(void* to, const void* from, bool is_wanted = true) {
  const auto address = static_cast<std::uint32_t>(__cvta_generic_to_shared(to));
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(address), "l"(from), "r"(is_wanted ? 16 : 0)
               : "memory");
}

/// The whole block calls this, to wait for every copy that it has started.
__device__ __forceinline__ void finish_copies() {
  asm volatile("cp.async.wait_all;" ::: "memory");
  __syncthreads();
}

/// `mma` takes the quarters of its right factor crossed. Loading them in that order saves moving each register.
enum Factor { kLeft, kRight };

/// Where in a 16 x 16 block this lane's row of an ldmatrix starts, in bytes. The instruction transposes each quarter
/// where it stands, so for a transposed load the quarters must cross once more.
template <Factor kFactor, bool kTransposed>
__device__ __forceinline__ int offset_of_lane(int stride) {
  constexpr bool kIsCrossed = (kFactor == kRight) != kTransposed;
  const int low = lane_index() / 8 % 2 * 8, high = lane_index() / kSide * 8;
  return ((lane_index() % 8 + (kIsCrossed ? high : low)) * stride + (kIsCrossed ? low : high)) * sizeof(Bf16);
}

/// `address` is in shared memory, and includes `offset_of_lane`. `kMore` bytes are added to it for free.
template <Factor kFactor, bool kTransposed, int kMore = 0>
__device__ __forceinline__ Operand load_block(std::uint32_t address) {
  Operand block;
  if constexpr (kTransposed) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4 + %5];"
                 : "=r"(block.pairs[0]), "=r"(block.pairs[1]), "=r"(block.pairs[2]), "=r"(block.pairs[3])
                 : "r"(address), "n"(kMore)
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4 + %5];"
                 : "=r"(block.pairs[0]), "=r"(block.pairs[1]), "=r"(block.pairs[2]), "=r"(block.pairs[3])
                 : "r"(address), "n"(kMore)
                 : "memory");
  }
  return kFactor == kRight ? block.crossed() : block;
}

/// Sixteen spare bytes in each row put the eight rows of an ldmatrix in different banks.
inline constexpr int kSpareColumns = 8;

/// A matrix in shared memory.
template <int kRows, int kColumns>
struct alignas(16) SharedMatrix {
  static constexpr int kStride = kColumns + kSpareColumns;

  // Positions count 16 x 16 blocks. `kDown` and `kAcross` are added to the position, as the instruction's immediate.

  template <Factor kFactor = kLeft, int kDown = 0, int kAcross = 0>
  __device__ Operand load(int block_row, int block_column) const {
    return load_block<kFactor, false, offset(kDown, kAcross)>(address<kFactor, false>(block_row, block_column));
  }

  template <Factor kFactor, int kDown = 0, int kAcross = 0>
  __device__ Operand load_transposed(int block_row, int block_column) const {
    return load_block<kFactor, true, offset(kDown, kAcross)>(address<kFactor, true>(block_row, block_column));
  }

  template <int kAcross = 0>
  __device__ void store(int block_row, int block_column, const Operand& block) {
    const auto corner = static_cast<std::uint32_t>(__cvta_generic_to_shared(&values[pair_row(0)][pair_column(0)]));
    unrolled<kPairs>([&](auto pair) {
      constexpr int kWithin = (pair % 2 * kStride + pair / 2) * 8 * sizeof(Bf16);
      asm volatile("st.shared.b32 [%0 + %1], %2;" ::"r"(corner + offset(block_row, block_column)),
                   "n"(offset(0, kAcross) + kWithin), "r"(block.pairs[pair])
                   : "memory");
    });
  }

  __device__ void load(int block_row, Operand (&blocks)[kColumns / kSide]) const {
    unrolled<kColumns / kSide>([&](auto block) { blocks[block] = load<kLeft, 0, block>(block_row, 0); });
  }

  template <int kCount>
  __device__ void store(int block_row, int first_column, const Operand (&blocks)[kCount]) {
    unrolled<kCount>([&](auto block) { store<block>(block_row, first_column, blocks[block]); });
  }

  /// Eight values of a row.
  __device__ uint4& vector(int row, int index) { return reinterpret_cast<uint4*>(values[row])[index]; }

  /// The whole block copies `rows` rows of `row_vectors` vectors, and zeros the rest. `finish_copies` waits for it.
  __device__ void start_copy(const Bf16* from, int rows, int row_vectors) {
    constexpr unsigned kVectors = kColumns / 8;
#pragma unroll 1
    for (unsigned i = threadIdx.x; i < kRows * kVectors; i += blockDim.x) {
      const int row = i / kVectors;
      const int index = i % kVectors;
      const bool inside = row < rows && index < row_vectors;
      const uint4* source = reinterpret_cast<const uint4*>(from) + (inside ? row * row_vectors + index : 0);
      start_vector_copy(&vector(row, index), source, inside);
    }
  }

  Bf16 values[kRows][kStride];

 private:
  __device__ static constexpr int offset(int block_row, int block_column) {
    return (block_row * kStride + block_column) * kSide * sizeof(Bf16);
  }

  template <Factor kFactor, bool kTransposed>
  __device__ std::uint32_t address(int block_row, int block_column) const {
    return static_cast<std::uint32_t>(__cvta_generic_to_shared(values)) +
           offset_of_lane<kFactor, kTransposed>(kStride) + offset(block_row, block_column);
  }
};

}  // namespace shoal::kernels::cuda
