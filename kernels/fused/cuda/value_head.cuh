// The end of a critic in one pass over its last hidden layer: activation, value, loss, and the backward pass of all
// three. Layer by layer, that matrix would be read or written nine times, with products only one column wide.
//
// A row belongs to blockDim.x neighbouring lanes, a power of two, each with a Vec8 of it.
#pragma once

#include <bit>

#include "kernels/device/cuda/cuda_device.cuh"
#include "kernels/nn/layered_network.h"

namespace shoal::kernels::cuda {

inline constexpr int kWidestValueHead = kWarp * kRowPadding;

template <class T>
struct ValueHeadArgs {
  /// How many Vec8s of gradient ValueGradientKernel sums: the consecutive parameters that `parameters` points to.
  __host__ __device__ int summed_vectors() const { return 2 * vectors + 1; }

  __device__ void with_function(const auto& visit) const {
    activation == FastActivation::kTanh ? visit(Tanh{}) : visit(Relu{});
  }

  T* sums;  // [row][vectors]: the hidden layer's products
  int rows, vectors;
  const float* parameters;  // the hidden layer's biases, the last layer's weights, and its bias
  FastActivation activation;
};

/// Calls `visit(row, value, features, weights)` in every lane of every row, with the lane's Vec8 of each vector.
template <class T, class Visit>
__device__ void for_values(const ValueHeadArgs<T>& head, const Visit& visit) {
  const bool inside = threadIdx.x < head.vectors;
  const Vec8<float> biases = inside ? load_vec8(head.parameters, threadIdx.x) : Vec8<float>{};
  const Vec8<float> weights = inside ? load_vec8(head.parameters, head.vectors + threadIdx.x) : Vec8<float>{};
  const float last_bias = head.parameters[2 * head.vectors * kRowPadding];
  for (int first = blockIdx.x * blockDim.y; first < head.rows; first += gridDim.x * blockDim.y) {
    const int row = first + threadIdx.y;
    Vec8<float> features =
        inside && row < head.rows ? load_vec8(head.sums, row * head.vectors + threadIdx.x) : Vec8<float>{};
    head.with_function([&](auto function) { activate<T>(function, biases, features); });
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

template <class T, class Source>
struct ValuesKernel {
  ValueHeadArgs<T> head;
  StoreValues<Source> store;

  __device__ __forceinline__ void operator()() const {
    for_values(head, [&](int row, float value, const auto&, const auto&) {
      if (threadIdx.x == 0) store(row, {&value});
    });
  }
};

/// Replaces the hidden layer's products by the loss's gradient with respect to them. `block_sums` is
/// [blockIdx.x][summed_vectors]. A minibatch lists only active samples, but the list of a sequence has any.
template <class T, class Source, class Loss>
struct ValueGradientKernel {
  ValueHeadArgs<T> head;
  Source shared_source;
  Rollout rollout;
  Loss shared_loss;
  Vec8<float>* block_sums;
  LossSums<float>* block_losses;

  __device__ __forceinline__ void operator()() const {
    const auto source = resolved(shared_source);
    const auto loss = shared_loss.resolved();
    LossSums<float> terms;
    Vec8<float> grad_biases{};
    Vec8<float> grad_weights{};
    float grad_last_bias = 0;
    for_values(head, [&](int row, float value, const Vec8<float>& features, Vec8<float> grad_sums) {
      using Record = typename Loss::Record;
      const int index = source(row);
      const bool is_live = index >= 0 && (!std::is_same_v<Source, RowsListed> || rollout.active[index] != 0);
      const float grad_value =
          is_live ? loss.critic(value, OneSample<Record>{rollout, index, rollout.records.at<Record>(index)}, terms) : 0;
      grad_last_bias += grad_value;
#pragma unroll
      for (int i = 0; i < kRowPadding; ++i) {
        grad_weights.values[i] += grad_value * features.values[i];
        grad_sums.values[i] *= grad_value;
      }
      head.with_function([&](auto function) { chain(function, features, grad_sums, grad_biases); });
      if (threadIdx.x < head.vectors)
        store_vec8(head.sums, row * head.vectors + threadIdx.x, [&](int i) { return grad_sums.values[i]; });
    });

    grad_biases = sum_down_columns(grad_biases);
    grad_weights = sum_down_columns(grad_weights);
    const Vec8<float> scalars = sum_down_columns({{grad_last_bias, terms.terms[kCriticTerm]}});
    if (threadIdx.y != 0 || threadIdx.x >= head.vectors) return;
    Vec8<float>* own = block_sums + blockIdx.x * head.summed_vectors();
    own[threadIdx.x] = grad_biases;
    own[head.vectors + threadIdx.x] = grad_weights;
    if (threadIdx.x != 0) return;
    own[2 * head.vectors] = {{scalars.values[0]}};
    block_losses[blockIdx.x].terms[kCriticTerm] += scalars.values[1];
  }
};

/// Runs a critic up to the products of its last hidden layer, for `store_values` or `add_gradient` to finish.
template <class T>
class ValueHead {
 public:
  static bool fits(const Net& net) {
    if (net.layers.empty()) return false;
    const LayerShape& last = net.layers.back();
    return last.spec.kind == "dense" && as_fast(last.activation) && last.outputs <= kWidestValueHead;
  }

  ValueHead(const CudaDevice<T>& device, Sequential<CudaDevice<T>>& critic, const Pass& pass)
      : device_(device),
        critic_(critic),
        depth_(critic.net().layers.size() - 1),
        linear_(critic.net().layers.back().linears[0]),
        args_{critic.inputs(depth_ + 1), pass.size(), padded(linear_.outputs) / kRowPadding,
              pass.parameters->values + linear_.biases, *as_fast(critic.net().layers.back().activation)},
        grid_(device.grid_of_columns(pass.size(), static_cast<int>(std::bit_ceil<unsigned>(args_.vectors)))) {
    critic.forward_layers(pass, depth_);
    device.multiply(*pass.parameters, linear_, pass.size(), critic.inputs(depth_), args_.sums);
  }

  template <class Source>
  void store_values(const StoreValues<Source>& store) const {
    launch(device_.queue(), grid_, ValuesKernel<T, Source>{args_, store});
  }

  template <class Source, class Loss>
  void add_gradient(const Rollout& rollout, const Source& source, const Loss& loss, const Gradient& gradient) const {
    launch(device_.queue(), grid_,
           ValueGradientKernel<T, Source, Loss>{args_, source, rollout, loss, device_.block_sums(),
                                                device_.block_losses()});
    device_.add_block_sums(grid_, args_.summed_vectors(), gradient.at(linear_.biases));
    critic_.backward_from(depth_, linear_, args_.sums, &gradient);
  }

 private:
  const CudaDevice<T>& device_;
  Sequential<CudaDevice<T>>& critic_;
  std::size_t depth_;
  Linear linear_;
  ValueHeadArgs<T> args_;
  Grid grid_;
};

template <class T>
using BlasNetwork = LayeredNetwork<CudaDevice<T>, ValueHead<T>>;

}  // namespace shoal::kernels::cuda
