#include <cub/block/block_reduce.cuh>

#include "cuda/launch.cuh"
#include "cuda/optimizer.h"

namespace shoal::kernels::cuda {
namespace {

constexpr int kThreads = 512;
constexpr int kSmallNetwork = 1 << 15;  // parameters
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

__global__ void __launch_bounds__(kThreads)
    adam_kernel(const AdamStep step, const float* block_squares, Bf16* rounded) {
  __shared__ Reduce::TempStorage storage;
  __shared__ cub::Uninitialized<Adam> coefficients;
  if (step.samples() == 0) return;
  float sum = 0;
  if (block_squares != nullptr) {
    if (threadIdx.x < kNormBlocks) sum = block_squares[threadIdx.x];
  } else {
    for (int i = threadIdx.x; i < step.size / 4; i += kThreads) sum += squares(quad(step.gradient, i));
  }
  sum = Reduce(storage).Sum(sum);
  if (threadIdx.x == 0) {
    const Adam adam(step, sum);
    if (blockIdx.x == 0) adam.record(step);
    coefficients.Alias() = adam;
  }
  __syncthreads();

  const Adam adam = coefficients.Alias();
  for_each_index(step.size / 4, [&](int i) {
    const float4 gradient = quad(step.gradient, i);
    float4 parameter = quad(step.parameters, i);
    float4 first = quad(step.first_moment, i);
    float4 second = quad(step.second_moment, i);
    adam.apply(gradient.x, parameter.x, first.x, second.x);
    adam.apply(gradient.y, parameter.y, first.y, second.y);
    adam.apply(gradient.z, parameter.z, first.z, second.z);
    adam.apply(gradient.w, parameter.w, first.w, second.w);
    quad(step.parameters, i) = parameter;
    quad(step.first_moment, i) = first;
    quad(step.second_moment, i) = second;
    if (rounded != nullptr) store_rounded(rounded, i, parameter);
  });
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
  if (block_squares_.size() > 0) {
    launch(stream_, gradient_squares_kernel, {kNormBlocks, kThreads}, step.gradient, step.size, block_squares_.data());
  }
  launch(stream_, adam_kernel, {dim3(blocks_), kThreads}, step, block_squares_.data(), rounded_.data());
}

}  // namespace shoal::kernels::cuda
