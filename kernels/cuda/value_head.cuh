// The end of a critic in one pass over its last hidden layer: activation, value, loss, and the way back through all
// three. Layer by layer, that matrix would be read or written nine times, with products only one column wide.
//
// A row belongs to blockDim.x neighbouring lanes, a power of two, each with one octet of it.
#pragma once

#include "cuda/layer_kernels.cuh"

namespace shoal::kernels::cuda {

inline constexpr int kWidestValueHead = kWarp * kRowPadding;

template <class T>
struct ValueHead {
  /// What `value_gradient_kernel` sums: neighbours among the parameters, from the hidden layer's biases on.
  __host__ __device__ int summed_octets() const { return 2 * octets + 1; }

  T* sums;  // [row][octets]: the hidden layer's products
  int rows, octets;
  const float* parameters;  // the hidden layer's biases, the last layer's weights, and its bias
  Activation activation;
};

/// Calls `visit(row, value, features, weights)` in every lane of every row, with the lane's octet of the last two.
template <class T, class Visit>
__device__ void for_values(const ValueHead<T>& head, const Visit& visit) {
  const bool inside = threadIdx.x < head.octets;
  const Octet<float> biases = inside ? load_octet(head.parameters, threadIdx.x) : Octet<float>{};
  const Octet<float> weights = inside ? load_octet(head.parameters, head.octets + threadIdx.x) : Octet<float>{};
  const float last_bias = head.parameters[2 * head.octets * kRowPadding];
  for (int first = blockIdx.x * blockDim.y; first < head.rows; first += gridDim.x * blockDim.y) {
    const int row = first + threadIdx.y;
    Octet<float> features =
        inside && row < head.rows ? load_octet(head.sums, row * head.octets + threadIdx.x) : Octet<float>{};
    activate<T>(head.activation, biases, features);
    float value = 0;
#pragma unroll
    for (int i = 0; i < kRowPadding; ++i) value += features.values[i] * weights.values[i];
#pragma unroll
    for (int gap = 1; gap < kWarp; gap *= 2) {
      if (gap < blockDim.x) value += __shfl_xor_sync(kAllLanes, value, gap);
    }
    if (row < head.rows) visit(row, value + last_bias, features, weights);
  }
}

template <class T>
__global__ void __launch_bounds__(kBlockThreads) values_kernel(const ValueHead<T> head, float* values) {
  for_values(head, [&](int row, float value, const auto&, const auto&) {
    if (threadIdx.x == 0) values[row] = value;
  });
}

/// Replaces the hidden layer's products by the loss's derivatives by them. `block_sums` is [blockIdx.x][summed_octets].
template <class T>
__global__ void __launch_bounds__(kBlockThreads)
    value_gradient_kernel(const ValueHead<T> head, const layered::RowsOfMinibatch shared_source, const Records records,
                          Octet<float>* block_sums, LossSums<float>* block_losses) {
  const auto source = shared_source.resolved();
  const PpoLoss loss(shared_source.minibatch);
  LossSums<float> terms;
  Octet<float> by_biases{};
  Octet<float> by_weights{};
  float by_last_bias = 0;
  for_values(head, [&](int row, float value, const Octet<float>& features, Octet<float> deltas) {
    const int sample = source(row);
    const float delta = sample >= 0 ? loss.critic(value, records[sample].value_target, 1.f, terms) : 0;
    by_last_bias += delta;
#pragma unroll
    for (int i = 0; i < kRowPadding; ++i) {
      by_weights.values[i] += delta * features.values[i];
      deltas.values[i] *= delta;
    }
    chain(head.activation, features, deltas, by_biases);
    if (threadIdx.x < head.octets)
      store_octet(head.sums, row * head.octets + threadIdx.x, [&](int i) { return deltas.values[i]; });
  });

  by_biases = sum_down_columns(by_biases);
  by_weights = sum_down_columns(by_weights);
  const Octet<float> scalars = sum_down_columns({{by_last_bias, terms.terms[kValueLoss]}});
  if (threadIdx.y != 0 || threadIdx.x >= head.octets) return;
  Octet<float>* own = block_sums + blockIdx.x * head.summed_octets();
  own[threadIdx.x] = by_biases;
  own[head.octets + threadIdx.x] = by_weights;
  if (threadIdx.x != 0) return;
  own[2 * head.octets] = {{scalars.values[0]}};
  block_losses[blockIdx.x].terms[kValueLoss] += scalars.values[1];
}

}  // namespace shoal::kernels::cuda
