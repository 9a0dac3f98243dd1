// The kernels that run between cuBLAS's products. Matrices are of T, which is float or bf16, with zeros in the padding.
//
// A thread keeps to one column, or a Vec8 of columns, so that what belongs to the column stays in its registers.
#pragma once

#include "kernels/device/cuda/launch.cuh"
#include "kernels/device/device.h"

namespace shoal::kernels::cuda {

__device__ __forceinline__ int own_column() { return blockIdx.y * blockDim.x + threadIdx.x; }

__device__ __forceinline__ void for_own_rows(int rows, const auto& visit) {
#pragma unroll 2
  for (int row = blockIdx.x * blockDim.y + threadIdx.y; row < rows; row += gridDim.x * blockDim.y) visit(row);
}

__device__ __forceinline__ Vec8<float> load_vec8(const float* matrix, int index) {
  return reinterpret_cast<const Vec8<float>*>(matrix)[index];
}

__device__ __forceinline__ Vec8<float> load_vec8(const Bf16* matrix, int index) {
  const auto pairs = reinterpret_cast<const uint4*>(matrix)[index];
  const auto low = [](unsigned pair) { return __uint_as_float(pair << 16); };
  const auto high = [](unsigned pair) { return __uint_as_float(pair & 0xffff0000); };
  return {{low(pairs.x), high(pairs.x), low(pairs.y), high(pairs.y), low(pairs.z), high(pairs.z), low(pairs.w),
           high(pairs.w)}};
}

/// Adds the biases and activates, in place. A result that will be rounded to bf16 uses the fast approximation.
template <class T, class Function>
__device__ __forceinline__ void activate(Function, const Vec8<float>& biases, Vec8<float>& sums) {
#pragma unroll
  for (int i = 0; i < kRowPadding; ++i) {
    if constexpr (std::is_same_v<T, Bf16> && requires { Function::approximate(0.f); }) {
      sums.values[i] = Function::approximate(sums.values[i] + biases.values[i]);
    } else {
      sums.values[i] = Function::of(sums.values[i] + biases.values[i]);
    }
  }
}

/// Multiplies `grad_y` by the activation's derivative, in place, and adds the result to `sums`.
template <class Function>
__device__ __forceinline__ void chain(Function, const Vec8<float>& y, Vec8<float>& grad_y, Vec8<float>& sums) {
#pragma unroll
  for (int i = 0; i < kRowPadding; ++i) sums.values[i] += grad_y.values[i] *= Function::derivative(y.values[i]);
}

/// The whole block calls this. Sums each column over threadIdx.y in a fixed order, for the threads with y = 0.
__device__ inline Vec8<float> sum_down_columns(Vec8<float> own) {
  __shared__ Vec8<float> parts[kBlockThreads];
  __syncthreads();
  parts[threadIdx.y * blockDim.x + threadIdx.x] = own;
  __syncthreads();
  if (threadIdx.y != 0) return own;
#pragma unroll 1
  for (int y = 1; y < blockDim.y; ++y) {
    const Vec8<float> more = parts[y * blockDim.x + threadIdx.x];
#pragma unroll
    for (int i = 0; i < kRowPadding; ++i) own.values[i] += more.values[i];
  }
  return own;
}

template <class T, class Inputs, class Source>
struct GatherKernel {
  Inputs inputs;
  Source shared_source;
  int rows;
  T* to;

  __device__ __forceinline__ void operator()() const {
    if (own_column() >= inputs.stride) return;
    const auto column = inputs.column(own_column());
    const auto source = resolved(shared_source);
    for_own_rows(rows, [&](int row) {
      const int from = source(row);
      to[row * inputs.stride + own_column()] = static_cast<T>(from >= 0 ? column(from) : 0);
    });
  }
};

template <class T, class Function>
struct ActivateKernel {
  T* sums;
  const float* biases;
  int rows;
  int vectors;

  __device__ __forceinline__ void operator()() const {
    if (own_column() >= vectors) return;
    const Vec8<float> bias = load_vec8(biases, own_column());
    for_own_rows(rows, [&](int row) {
      Vec8<float> values = load_vec8(sums, row * vectors + own_column());
      activate<T>(Function{}, bias, values);
      store_vec8(sums, row * vectors + own_column(), [&](int i) { return values.values[i]; });
    });
  }
};

/// `block_sums`, [blockIdx.x][vectors], gets the sums of the new gradient over the rows, unless it is null.
template <class T, class Function>
struct ActivationBackwardKernel {
  T* grad_y;
  const T* outputs;
  int rows;
  int vectors;
  Vec8<float>* block_sums;

  __device__ __forceinline__ void operator()() const {
    Vec8<float> sums{};
    for_own_rows(own_column() < vectors ? rows : 0, [&](int row) {
      const int index = row * vectors + own_column();
      Vec8<float> values = load_vec8(grad_y, index);
      chain(Function{}, load_vec8(outputs, index), values, sums);
      store_vec8(grad_y, index, [&](int i) { return values.values[i]; });
    });
    if (block_sums == nullptr) return;
    sums = sum_down_columns(sums);
    if (threadIdx.y == 0 && own_column() < vectors) block_sums[blockIdx.x * vectors + own_column()] = sums;
  }
};

}  // namespace shoal::kernels::cuda
