// What lies between cuBLAS's products. Matrices are of T, which is float or bf16, with zeros in the padding.
#pragma once

#include <cub/block/block_reduce.cuh>

#include "cuda/launch.cuh"
#include "cuda/rough_tanh.cuh"
#include "layered/device.h"

namespace shoal::kernels::cuda {

using layered::Octet;
using layered::store_octet;

template <class T>
__device__ Octet<T> load_octet(const T* matrix, int index) {
  return reinterpret_cast<const Octet<T>*>(matrix)[index];
}

template <class Function>
__global__ void each_kernel(int count, const __grid_constant__ Function function) {
  for_each_index(count, function);
}

template <class Function>
__global__ void each_value_kernel(int rows, int width, const __grid_constant__ Function function) {
  for_each_index(rows * width, [&](int index) { function(index / width, index % width, 0.f); });
}

template <class Function>
__global__ void __launch_bounds__(kBlockThreads)
    add_losses_kernel(int count, const __grid_constant__ Function function, LossSums<float>* block_sums) {
  using Reduce = cub::BlockReduce<LossSums<float>, kBlockThreads>;
  __shared__ typename Reduce::TempStorage storage;
  LossSums<float> sums = threadIdx.x == 0 ? block_sums[blockIdx.x] : LossSums<float>{};
  for_each_index(count, [&](int index) { function(index, sums); });
  sums = Reduce(storage).Reduce(sums, [](LossSums<float> a, const LossSums<float>& b) {
    for (int term = 0; term < kLossTerms; ++term) a.terms[term] += b.terms[term];
    return a;
  });
  if (threadIdx.x == 0) block_sums[blockIdx.x] = sums;
}

template <class T, class Source>
__global__ void gather_kernel(const __grid_constant__ Inputs inputs, Source source, int rows, T* to) {
  const int octets = inputs.stride / kRowPadding;
  for_each_index(rows * octets, [&](int index) {
    const int row = source(index / octets);
    const int first = index % octets * kRowPadding;
    store_octet(to, index, [&](int i) { return row >= 0 ? inputs.at(row, first + i) : 0; });
  });
}

template <class T>
__global__ void activate_kernel(T* sums, const float* biases, int rows, int stride, Activation activation) {
  const int octets = stride / kRowPadding;
  for_each_index(rows * octets, [&](int index) {
    const Octet<T> sum = load_octet(sums, index);
    const Octet<float> bias = load_octet(biases, index % octets);
    store_octet(sums, index, [&](int i) {
      const float x = static_cast<float>(sum.values[i]) + bias.values[i];
      if (activation == Activation::kRelu) return fmaxf(x, 0);
      return sizeof(T) == sizeof(float) ? tanhf(x) : rough_tanh(x);
    });
  });
}

template <class T>
__global__ void slope_kernel(T* deltas, const T* outputs, int octets, Activation activation) {
  for_each_index(octets, [&](int index) {
    const Octet<T> delta = load_octet(deltas, index);
    const Octet<T> output = load_octet(outputs, index);
    store_octet(deltas, index, [&](int i) {
      return static_cast<float>(delta.values[i]) * activation_slope(activation, static_cast<float>(output.values[i]));
    });
  });
}

}  // namespace shoal::kernels::cuda
