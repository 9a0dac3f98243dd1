// What lies between the cuBLAS path's products. Matrices are [row][stride] of T, which is float or bf16, with strides
// that are multiples of eight and zeros in the padding.
#pragma once

#include <cub/block/block_reduce.cuh>

#include "backend.h"
#include "cuda/launch.cuh"
#include "cuda/optimizer.h"
#include "cuda/rough_tanh.cuh"

namespace shoal::kernels::cuda {

/// Eight neighbours of a row, moved in whole 16-byte loads and stores.
template <class T>
struct alignas(16) Octet {
  T values[kRowPadding];
};

template <class T, class Value>
__device__ void store_octet(T* matrix, int index, const Value& value) {
  Octet<T> octet;
#pragma unroll
  for (int i = 0; i < kRowPadding; ++i) octet.values[i] = static_cast<T>(value(i));
  reinterpret_cast<Octet<T>*>(matrix)[index] = octet;
}

template <class T>
__device__ Octet<T> load_octet(const T* matrix, int index) {
  return reinterpret_cast<const Octet<T>*>(matrix)[index];
}

/// A chunk of consecutive observations.
struct RowsInOrder {
  int first;

  __device__ int operator()(int row) const { return first + row; }
};

/// A chunk of a minibatch. Rows past its end, which only the device knows, give -1.
struct RowsOfMinibatch {
  Minibatch minibatch;
  int first;

  __device__ int operator()(int row) const {
    const IndexRange range = minibatch.range();
    return first + row < range.size() ? minibatch.order[range.begin + first + row] : -1;
  }
};

template <class T, class Rows>
__global__ void gather_kernel(const float* observations, int size, Normalizer normalizer, Rows source, int rows,
                              T* inputs) {
  const int octets = padded(size) / kRowPadding;
  for_each_index(rows * octets, [&](int index) {
    const std::ptrdiff_t sample = source(index / octets);
    const int first = index % octets * kRowPadding;
    store_octet(inputs, index, [&](int i) {
      return sample >= 0 && first + i < size ? normalizer.apply(observations[sample * size + first + i], first + i) : 0;
    });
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

/// The last layer's sums, which lack their biases.
struct OutputRows {
  float* sums;
  const float* biases;
  int rows, size;

  __device__ Outputs<float> finish(int row) const {
    const Outputs<float> outputs{sums + row * padded(size)};
    for (int k = 0; k < size; ++k) outputs[k] += biases[k];
    return outputs;
  }
};

static __global__ void choose_kernel(const __grid_constant__ ActBatch batch, int first, OutputRows logits) {
  for_each_index(logits.rows, [&](int row) {
    if (batch.active[first + row] != 0) batch.choose(first + row, logits.finish(row));
  });
}

static __global__ void values_kernel(OutputRows outputs, float* values) {
  for_each_index(outputs.rows, [&](int row) { values[row] = outputs.finish(row)[0]; });
}

/// Writes the loss's derivatives by one net's outputs, and each block's sums.
template <class T>
__global__ void __launch_bounds__(kBlockThreads)
    loss_kernel(Net net, const __grid_constant__ RolloutView rollout, const __grid_constant__ Heads heads,
                RowsOfMinibatch source, OutputRows outputs, T* deltas, LossSums<float>* block_sums) {
  using Reduce = cub::BlockReduce<LossSums<float>, kBlockThreads>;
  __shared__ typename Reduce::TempStorage storage;
  const PpoLoss loss(source.minibatch);
  LossSums<float> sums;
  for_each_index(outputs.rows, [&](int row) {
    const int sample = source(row);
    const Outputs<float> output = outputs.finish(row);
    if (sample >= 0 && net == kActor) loss.actor(output, heads, rollout, sample, rollout.samples[sample], sums);
    if (sample >= 0 && net == kCritic)
      output[0] = loss.critic(output[0], rollout.samples[sample].value_target, 1.f, sums);
    const int octets = padded(outputs.size) / kRowPadding;
    for (int octet = 0; octet < octets; ++octet) {
      store_octet(deltas, row * octets + octet, [&](int i) {
        const int k = octet * kRowPadding + i;
        return sample >= 0 && k < outputs.size ? output[k] : 0;
      });
    }
  });
  sums = Reduce(storage).Reduce(sums, [](LossSums<float> a, const LossSums<float>& b) {
    for (int term = 0; term < kLossTerms; ++term) a.terms[term] += b.terms[term];
    return a;
  });
  if (threadIdx.x == 0) block_sums[blockIdx.x] = sums;
}

}  // namespace shoal::kernels::cuda
