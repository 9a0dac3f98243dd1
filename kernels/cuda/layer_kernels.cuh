// What lies between cuBLAS's products. Matrices are of T, which is float or bf16, with zeros in the padding.
//
// A thread keeps to one column, or one octet of columns, so that what belongs to the column stays in its registers.
#pragma once

#include "cuda/launch.cuh"
#include "cuda/optimizer.h"
#include "cuda/rough_tanh.cuh"
#include "layered/device.h"

namespace shoal::kernels::cuda {

using layered::Octet;
using layered::store_octet;

__device__ __forceinline__ int own_column() { return blockIdx.y * blockDim.x + threadIdx.x; }

template <class Visit>
__device__ __forceinline__ void for_own_rows(int rows, const Visit& visit) {
#pragma unroll 2
  for (int row = blockIdx.x * blockDim.y + threadIdx.y; row < rows; row += gridDim.x * blockDim.y) visit(row);
}

__device__ __forceinline__ Octet<float> load_octet(const float* matrix, int index) {
  return reinterpret_cast<const Octet<float>*>(matrix)[index];
}

__device__ __forceinline__ Octet<float> load_octet(const Bf16* matrix, int index) {
  const auto pairs = reinterpret_cast<const uint4*>(matrix)[index];
  const auto low = [](unsigned pair) { return __uint_as_float(pair << 16); };
  const auto high = [](unsigned pair) { return __uint_as_float(pair & 0xffff0000); };
  return {{low(pairs.x), high(pairs.x), low(pairs.y), high(pairs.y), low(pairs.z), high(pairs.z), low(pairs.w),
           high(pairs.w)}};
}

/// In place, as exactly as T needs.
template <class T>
__device__ __forceinline__ void activate(Activation activation, const Octet<float>& biases, Octet<float>& sums) {
  const auto apply = [&](auto function) {
#pragma unroll
    for (int i = 0; i < kRowPadding; ++i) sums.values[i] = function(sums.values[i] + biases.values[i]);
  };
  if (activation == Activation::kRelu) return apply([](float x) { return fmaxf(x, 0); });
  apply([](float x) { return sizeof(T) == sizeof(float) ? tanhf(x) : rough_tanh(x); });
}

/// Multiplies the deltas by the slopes at the outputs, and adds them to `sums`.
__device__ __forceinline__ void chain(Activation activation, const Octet<float>& outputs, Octet<float>& deltas,
                                      Octet<float>& sums) {
  const auto apply = [&](Activation known) {
#pragma unroll
    for (int i = 0; i < kRowPadding; ++i)
      sums.values[i] += deltas.values[i] *= activation_slope(known, outputs.values[i]);
  };
  activation == Activation::kRelu ? apply(Activation::kRelu) : apply(Activation::kTanh);
}

/// By the whole block: each column's sum over its threads, in a fixed order. Only the first row of threads gets it.
__device__ inline Octet<float> sum_down_columns(Octet<float> own) {
  __shared__ Octet<float> parts[kBlockThreads];
  __syncthreads();
  parts[threadIdx.y * blockDim.x + threadIdx.x] = own;
  __syncthreads();
  if (threadIdx.y != 0) return own;
#pragma unroll 1
  for (int y = 1; y < blockDim.y; ++y) {
    const Octet<float> more = parts[y * blockDim.x + threadIdx.x];
#pragma unroll
    for (int i = 0; i < kRowPadding; ++i) own.values[i] += more.values[i];
  }
  return own;
}

template <class Function>
__global__ void each_kernel(int count, const __grid_constant__ Function function) {
  for_each_index(count, function);
}

template <class Function>
__global__ void each_value_kernel(int rows, int width, const __grid_constant__ Function function) {
  for_each_index(rows * width, [&](int index) { function(index / width, index % width, 0.f); });
}

template <class T, class Source>
__global__ void gather_kernel(const __grid_constant__ Inputs inputs, Source shared_source, int rows,
                              T* __restrict__ to) {
  if (own_column() >= inputs.stride) return;
  const InputColumn column = inputs.column(own_column());
  const auto source = shared_source.resolved();
  for_own_rows(rows, [&](int row) {
    const int from = source(row);
    to[row * inputs.stride + own_column()] = static_cast<T>(from >= 0 ? column(from) : 0);
  });
}

template <class T>
__global__ void activate_kernel(T* sums, const float* biases, int rows, int octets, Activation activation) {
  if (own_column() >= octets) return;
  const Octet<float> bias = load_octet(biases, own_column());
  for_own_rows(rows, [&](int row) {
    Octet<float> values = load_octet(sums, row * octets + own_column());
    activate<T>(activation, bias, values);
    store_octet(sums, row * octets + own_column(), [&](int i) { return values.values[i]; });
  });
}

/// `block_sums`, [blockIdx.x][octets], gets the sums of the new deltas over the rows, unless it is null.
template <class T>
__global__ void slope_kernel(T* deltas, const T* outputs, int rows, int octets, Activation activation,
                             Octet<float>* block_sums) {
  Octet<float> sums{};
  for_own_rows(own_column() < octets ? rows : 0, [&](int row) {
    const int index = row * octets + own_column();
    Octet<float> values = load_octet(deltas, index);
    chain(activation, load_octet(outputs, index), values, sums);
    store_octet(deltas, index, [&](int i) { return values.values[i]; });
  });
  if (block_sums == nullptr) return;
  sums = sum_down_columns(sums);
  if (threadIdx.y == 0 && own_column() < octets) block_sums[blockIdx.x * octets + own_column()] = sums;
}

}  // namespace shoal::kernels::cuda
