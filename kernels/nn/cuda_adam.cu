#include <cub/block/block_reduce.cuh>

#include "kernels/device/cuda/launch.cuh"
#include "kernels/nn/adam.h"

namespace shoal::kernels {
namespace {

using namespace cuda;

constexpr int kThreads = 512;
constexpr int kHeldQuads = 8;
constexpr int kSmallNetwork = 4 * kHeldQuads * kThreads;  // parameters whose gradient a block holds in registers
// The same on every card, so that the replicas of a job round the norm alike.
constexpr int kNormBlocks = 128;

using Reduce = cub::BlockReduce<float, kThreads>;

// Parameters come in multiples of eight, so these kernels take four at a time.
__device__ float4& quad(float* values, int index) { return reinterpret_cast<float4*>(values)[index]; }
__device__ float4 quad(const float* values, int index) { return reinterpret_cast<const float4*>(values)[index]; }
__device__ float squares(float4 v) { return (v.x * v.x + v.y * v.y) + (v.z * v.z + v.w * v.w); }

struct GradientSquaresKernel {
  static constexpr LaunchBounds kBounds{kThreads};

  const float* gradient;
  int size;
  float* block_squares;

  __device__ __forceinline__ void operator()() const {
    __shared__ Reduce::TempStorage storage;
    float sum = 0;
    for_each_index(size / 4, [&](int i) { sum += squares(quad(gradient, i)); });
    sum = Reduce(storage).Sum(sum);
    if (threadIdx.x == 0) block_squares[blockIdx.x] = sum;
  }
};

/// The whole block calls this, each thread with its part of the gradient's squared norm.
__device__ Adam coefficients_of(const AdamStep& step, float squares) {
  __shared__ Reduce::TempStorage storage;
  __shared__ cub::Uninitialized<Adam> coefficients;
  squares = Reduce(storage).Sum(squares);
  if (threadIdx.x == 0) {
    const Adam adam(step, squares);
    if (blockIdx.x == 0) adam.record(step);
    coefficients.Alias() = adam;
  }
  __syncthreads();
  return coefficients.Alias();
}

__device__ void update_quad(const AdamStep& step, const Adam& adam, int index, float4 gradient,
                            std::uint16_t* rounded) {
  float4 parameter = quad(step.parameters, index);
  float4 first = quad(step.first_moment, index);
  float4 second = quad(step.second_moment, index);
  adam.apply(gradient.x, parameter.x, first.x, second.x);
  adam.apply(gradient.y, parameter.y, first.y, second.y);
  adam.apply(gradient.z, parameter.z, first.z, second.z);
  adam.apply(gradient.w, parameter.w, first.w, second.w);
  quad(step.parameters, index) = parameter;
  quad(step.first_moment, index) = first;
  quad(step.second_moment, index) = second;
  if (rounded != nullptr) store_rounded(rounded, index, parameter);
}

struct AdamKernel {
  static constexpr LaunchBounds kBounds{kThreads};

  AdamStep step;
  const float* block_squares;
  std::uint16_t* rounded;

  __device__ __forceinline__ void operator()() const {
    if (step.samples() == 0) return;
    const Adam adam = coefficients_of(step, threadIdx.x < kNormBlocks ? block_squares[threadIdx.x] : 0);
    for_each_index(step.size / 4, [&](int i) { update_quad(step, adam, i, quad(step.gradient, i), rounded); });
  }
};

/// Each block computes the whole gradient's norm itself, which saves a kernel, and then updates its share.
struct SmallAdamKernel {
  static constexpr LaunchBounds kBounds{kThreads};

  AdamStep step;
  std::uint16_t* rounded;

  __device__ __forceinline__ void operator()() const {
    if (step.samples() == 0) return;
    float4 held[kHeldQuads];
    float sum = 0;
#pragma unroll
    for (int part = 0; part < kHeldQuads; ++part) {
      const int index = part * kThreads + threadIdx.x;
      held[part] = index < step.size / 4 ? quad(step.gradient, index) : float4{};
      sum += squares(held[part]);
    }
    const Adam adam = coefficients_of(step, sum);
#pragma unroll
    for (int part = 0; part < kHeldQuads; ++part) {
      const int index = part * kThreads + threadIdx.x;
      if (part % gridDim.x == blockIdx.x && index < step.size / 4) update_quad(step, adam, index, held[part], rounded);
    }
  }
};

}  // namespace

template <>
void take_adam_step<CudaDevice<float>>(Backend backend, const AdamStep& step, const Parameters& all) {
  const CudaQueue& queue = CudaQueue::of(backend);
  const bool is_small = step.size <= kSmallNetwork;
  const Grid grid{dim3(plan_blocks(step.size, 4 * kThreads, queue.multiprocessors(), is_small ? 1 : 2)), kThreads};
  std::uint16_t* rounded = all.rounded.size() > 0 ? all.rounded.data() + (step.parameters - all.values) : nullptr;
  if (is_small) return launch(queue, grid, SmallAdamKernel{step, rounded});
  auto* block_squares = reinterpret_cast<float*>(queue.scratch());
  launch(queue, {kNormBlocks, kThreads}, GradientSquaresKernel{step.gradient, step.size, block_squares});
  launch(queue, grid, AdamKernel{step, block_squares, rounded});
}
SHOAL_OFFER(take_adam_step)

}  // namespace shoal::kernels
