#include <cub/block/block_reduce.cuh>

#include "cuda/launch.cuh"
#include "cuda/optimizer.h"

namespace shoal::kernels::cuda {
namespace {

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

__device__ void store_rounded(Bf16* rounded, int index, float4 v) {
  struct alignas(8) Quad {
    __nv_bfloat162 low, high;
  };
  reinterpret_cast<uint2*>(rounded)[index] =
      detail::bit_cast<uint2>(Quad{__floats2bfloat162_rn(v.x, v.y), __floats2bfloat162_rn(v.z, v.w)});
}

__global__ void round_kernel(const float* parameters, int size, Bf16* rounded) {
  for_each_index(size / 4, [&](int i) { store_rounded(rounded, i, quad(parameters, i)); });
}

__global__ void __launch_bounds__(kThreads)
    gradient_squares_kernel(const float* gradient, int size, float* block_squares) {
  __shared__ Reduce::TempStorage storage;
  float sum = 0;
  for_each_index(size / 4, [&](int i) { sum += squares(quad(gradient, i)); });
  sum = Reduce(storage).Sum(sum);
  if (threadIdx.x == 0) block_squares[blockIdx.x] = sum;
}

/// By the whole block, from each thread's part of the gradient's squares.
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

__device__ void update_quad(const AdamStep& step, const Adam& adam, int index, float4 gradient, Bf16* rounded) {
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

__global__ void __launch_bounds__(kThreads)
    adam_kernel(const AdamStep step, const float* block_squares, Bf16* rounded) {
  if (step.samples() == 0) return;
  const Adam adam = coefficients_of(step, threadIdx.x < kNormBlocks ? block_squares[threadIdx.x] : 0);
  for_each_index(step.size / 4, [&](int i) { update_quad(step, adam, i, quad(step.gradient, i), rounded); });
}

/// Each block takes the whole norm itself, which saves a kernel, and updates its share of what it has read.
__global__ void __launch_bounds__(kThreads) small_adam_kernel(const AdamStep step, Bf16* rounded) {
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

}  // namespace

Optimizer::Optimizer(Backend& backend, const Stream& stream, const float* parameters, int size, bool keeps_copy)
    : stream_(stream),
      parameters_(parameters),
      blocks_(plan_blocks(size, 4 * kThreads, stream.multiprocessors(), size > kSmallNetwork ? 2 : 1)),
      rounded_(backend, keeps_copy ? size : 0),
      block_squares_(backend, size > kSmallNetwork ? kNormBlocks : 0) {}

void Optimizer::refresh_copy() const {
  const auto size = static_cast<int>(rounded_.size());
  if (size > 0) launch(stream_, round_kernel, grid_for(stream_, size / 4), parameters_, size, rounded_.data());
}

void Optimizer::step(const AdamStep& step) const {
  if (block_squares_.size() == 0)
    return launch(stream_, small_adam_kernel, {dim3(blocks_), kThreads}, step, rounded_.data());
  launch(stream_, gradient_squares_kernel, {kNormBlocks, kThreads}, step.gradient, step.size, block_squares_.data());
  launch(stream_, adam_kernel, {dim3(blocks_), kThreads}, step, block_squares_.data(), rounded_.data());
}

}  // namespace shoal::kernels::cuda
