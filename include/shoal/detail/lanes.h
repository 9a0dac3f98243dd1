// One formula for one value or for eight at once. On the CPU, the compiler's vector types take the same operators as
// scalars (comparisons, && and ?: included), so a template over its number type serves a CUDA thread and a CPU vector.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

/// Marks a function that runs on the CPU and on the GPU.
#ifdef __CUDACC__
#define SHOAL_FN __host__ __device__ __forceinline__
#else
#define SHOAL_FN inline
#endif

// SHOAL_KEEP_LOOP is for a loop of a few iterations, where nvcc's unrolling costs more than it saves.
#ifdef __CUDA_ARCH__
#define SHOAL_UNROLL _Pragma("unroll")
#define SHOAL_KEEP_LOOP _Pragma("unroll 1")
#elif defined(__CUDACC__)
#define SHOAL_UNROLL
#define SHOAL_KEEP_LOOP
#else
#define SHOAL_UNROLL _Pragma("GCC unroll 16")
#define SHOAL_KEEP_LOOP
#endif

namespace shoal::detail {

inline constexpr int kLanes = 8;

template <class To, class From>
SHOAL_FN To bit_cast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

/// Broadcasts `value` to every lane. GCC would fill a vector that is written out lane by lane, but not a shuffle.
template <class Wide, class T>
SHOAL_FN Wide splat(T value) {
  if constexpr (std::is_arithmetic_v<Wide>) {
    return static_cast<Wide>(value);
  } else if constexpr (std::is_arithmetic_v<T>) {
#ifndef __CUDACC__
    using Words = int __attribute__((vector_size(16)));
    const Words first{bit_cast<int>(static_cast<std::remove_cvref_t<decltype(Wide{}[0])>>(value))};
    if constexpr (sizeof(Wide) == sizeof(int) * kLanes) {
      return reinterpret_cast<Wide>(__builtin_shufflevector(first, first, 0, 0, 0, 0, 0, 0, 0, 0));
    } else {
      return reinterpret_cast<Wide>(first[0] + decltype(Wide{} < Wide{}){});
    }
#endif
  } else {
    return value;
  }
}

SHOAL_FN int to_int(float x) { return static_cast<int>(x); }
SHOAL_FN float to_float(int x) { return static_cast<float>(x); }
SHOAL_FN float square_root(float x) { return sqrtf(x); }
SHOAL_FN bool any(bool condition) { return condition; }
SHOAL_FN int least_lane(int value) { return value; }
SHOAL_FN int map_lanes(int value, const auto& function) { return function(value); }
SHOAL_FN int wrapping_add(int a, int b) {
  return static_cast<int>(static_cast<unsigned>(a) + static_cast<unsigned>(b));
}

#ifndef __CUDACC__
using FloatLanes = float __attribute__((vector_size(4 * kLanes)));
using IntLanes = int __attribute__((vector_size(4 * kLanes)));

using Quad = float __attribute__((vector_size(16)));

struct Halves {
  Quad low, high;
};

template <class T>
using Lanes = std::conditional_t<std::is_floating_point_v<T>, FloatLanes, IntLanes>;

inline constexpr IntLanes kLaneIndex{0, 1, 2, 3, 4, 5, 6, 7};

/// {value(0), ..., value(7)}.
inline auto per_lane(auto value) {
  Lanes<decltype(value(0))> lanes{};
  for (int lane = 0; lane < kLanes; ++lane) lanes[lane] = value(lane);
  return lanes;
}

inline IntLanes map_lanes(IntLanes values, const auto& function) {
  return per_lane([&](int lane) { return function(values[lane]); });
}

inline int least_lane(IntLanes x) {
  const auto fold = [&](IntLanes other) { x = other < x ? other : x; };
  fold(__builtin_shufflevector(x, x, 4, 5, 6, 7, 0, 1, 2, 3));
  fold(__builtin_shufflevector(x, x, 2, 3, 0, 1, 6, 7, 4, 5));
  fold(__builtin_shufflevector(x, x, 1, 0, 3, 2, 5, 4, 7, 6));
  return x[0];
}

template <class T>
inline Lanes<T> load_lanes(const T* from) {
  static_assert(sizeof(T) == 4);
  Lanes<T> lanes;
  memcpy(&lanes, from, sizeof lanes);
  return lanes;
}

template <class T>
inline void store_lanes(T* to, Lanes<T> lanes) {
  static_assert(sizeof(T) == 4);
  memcpy(to, &lanes, sizeof lanes);
}

inline IntLanes to_int(FloatLanes x) { return __builtin_convertvector(x, IntLanes); }
inline FloatLanes to_float(IntLanes x) { return __builtin_convertvector(x, FloatLanes); }

inline FloatLanes square_root(FloatLanes x) {
  float values[kLanes];  // through an array, which compilers turn into one instruction
  store_lanes(values, x);
  for (float& value : values) value = sqrtf(value);
  return load_lanes(values);
}

inline IntLanes wrapping_add(IntLanes a, IntLanes b) {
  using Words = unsigned __attribute__((vector_size(4 * kLanes)));
  return bit_cast<IntLanes>(bit_cast<Words>(a) + bit_cast<Words>(b));
}

inline float sum_lanes(FloatLanes x) { return ((x[0] + x[4]) + (x[2] + x[6])) + ((x[1] + x[5]) + (x[3] + x[7])); }

/// Bit i is set where lane i of a comparison's result is true.
inline unsigned lane_bits(IntLanes condition) {
#ifdef __x86_64__
  const auto [low, high] = bit_cast<Halves>(condition);
  return __builtin_ia32_movmskps(low) | __builtin_ia32_movmskps(high) << 4;
#else
  unsigned bits = 0;
  for (int lane = 0; lane < kLanes; ++lane) bits |= condition[lane] & 1 << lane;
  return bits;
#endif
}

inline void for_lanes_in(unsigned bits, const auto& visit) {
  for (; bits != 0; bits &= bits - 1) visit(__builtin_ctz(bits));
}

inline bool any(IntLanes condition) { return lane_bits(condition != 0) != 0; }

/// The low byte of each lane.
inline void store_lanes(std::uint8_t* to, IntLanes lanes) {
  using Bytes = std::uint8_t __attribute__((vector_size(4 * kLanes)));
  const auto bytes = bit_cast<Bytes>(lanes);
  const auto low = __builtin_shufflevector(bytes, bytes, 0, 4, 8, 12, 16, 20, 24, 28);
  memcpy(to, &low, kLanes);
}

/// to[lane][r] = from[r][lane] for four vectors.
inline void transpose_four(const FloatLanes* from, float* to, std::size_t to_stride) {
  const auto low = [](FloatLanes a, FloatLanes b) { return __builtin_shufflevector(a, b, 0, 8, 1, 9, 4, 12, 5, 13); };
  const auto high = [](FloatLanes a, FloatLanes b) {
    return __builtin_shufflevector(a, b, 2, 10, 3, 11, 6, 14, 7, 15);
  };
  const FloatLanes pairs[4] = {low(from[0], from[2]), low(from[1], from[3]), high(from[0], from[2]),
                               high(from[1], from[3])};
  SHOAL_UNROLL
  for (int lane = 0; lane < 4; ++lane) {
    const FloatLanes* two = pairs + lane / 2 * 2;
    const FloatLanes rows =
        lane % 2 == 0 ? low(two[0], two[1]) : high(two[0], two[1]);  // of this lane, and of lane + 4
    const auto halves = bit_cast<Halves>(rows);
    memcpy(to + lane * to_stride, &halves.low, sizeof(Quad));
    memcpy(to + (lane + 4) * to_stride, &halves.high, sizeof(Quad));
  }
}

/// to(c)[r] = from[r][c] for an 8 x 8 block.
inline void transpose_block(const float* from, std::size_t from_stride, const auto& to) {
  FloatLanes rows[kLanes];
  FloatLanes pairs[kLanes];
  SHOAL_UNROLL
  for (int r = 0; r < kLanes; ++r) rows[r] = load_lanes(from + r * from_stride);
  SHOAL_UNROLL
  for (int r = 0; r < kLanes; r += 2) {
    pairs[r] = __builtin_shufflevector(rows[r], rows[r + 1], 0, 8, 1, 9, 4, 12, 5, 13);
    pairs[r + 1] = __builtin_shufflevector(rows[r], rows[r + 1], 2, 10, 3, 11, 6, 14, 7, 15);
  }
  SHOAL_UNROLL
  for (int r = 0; r < kLanes; r += 2) {
    const int source = r / 4 * 4 + r / 2 % 2;
    rows[r] = __builtin_shufflevector(pairs[source], pairs[source + 2], 0, 1, 8, 9, 4, 5, 12, 13);
    rows[r + 1] = __builtin_shufflevector(pairs[source], pairs[source + 2], 2, 3, 10, 11, 6, 7, 14, 15);
  }
  SHOAL_UNROLL
  for (int c = 0; c < kLanes / 2; ++c) {
    store_lanes(to(c), __builtin_shufflevector(rows[c], rows[c + 4], 0, 1, 2, 3, 8, 9, 10, 11));
    store_lanes(to(c + 4), __builtin_shufflevector(rows[c], rows[c + 4], 4, 5, 6, 7, 12, 13, 14, 15));
  }
}

inline void transpose_block(const float* from, std::size_t from_stride, float* to, std::size_t to_stride) {
  transpose_block(from, from_stride, [&](int row) { return to + row * to_stride; });
}

__attribute__((flatten)) void run_portable(const auto& work) { work(); }

#ifdef __x86_64__
__attribute__((target("avx2"), flatten)) void run_avx2(const auto& work) { work(); }
#endif

/// Runs `work`, fully inlined, with AVX2 where the processor has it. There is no FMA contraction, so the bits are the
/// same. Clang gets no AVX2: it flattens only one level, and would pass vectors across mismatched calling conventions.
void vectorized(const auto& work) {
#if defined(__x86_64__) && !defined(__clang__)
  if (__builtin_cpu_supports("avx2")) return run_avx2(work);
#endif
  run_portable(work);
}
#endif  // __CUDACC__

/// The integer type with as many lanes as the real type `F`, and the reverse.
template <class F>
using IntOf = decltype(to_int(F{}));
template <class I>
using RealOf = decltype(to_float(I{}));

}  // namespace shoal::detail
