// Normalises observations, runs one net, and acts or records values, in one kernel. Warps work alone, 32 rows at a
// time.
#pragma once

#include "backend.h"
#include "cuda/fused_mlp.cuh"

namespace shoal::kernels::cuda {

inline constexpr int kForwardWarps = 4;
inline constexpr int kForwardRows = kForwardWarps * kWarp;

struct ForwardArgs {
  MlpView mlp;
  Normalizer normalizer;
  int rows;
  const float* observations;   // [row][size]
  const std::uint8_t* active;  // [row]
  Bf16* records;               // [row][padded(size)]: the normalised observations, kept for the update
  int recorded_rows;
};

struct ChooseActions {
  ActBatch batch;
  bool deterministic;

  __device__ void operator()(int row, Outputs<float> logits) const { batch.choose(row, logits, deterministic); }
};

struct StoreValues {
  float* values;

  __device__ void operator()(int row, Outputs<float> outputs) const { values[row] = outputs[0]; }
};

template <int kIn, int kOut>
struct ForwardShared {
  SharedMlp<kIn, kOut> mlp;
  SharedMatrix<kForwardRows, kIn> inputs;
  float2 mean_and_scale[kIn];
  OutputStage<kWarp, kOut> outputs[kForwardWarps];

  /// The warp's rows are contiguous, so it reads them as one run, whatever their length.
  __device__ void read_rows(const ForwardArgs& args, int first, int count) {
    const int size = args.mlp.first.inputs;
    const float* run = args.observations + static_cast<std::size_t>(first) * size;
    Bf16* rows = inputs.values[warp_index() * kWarp];
    const unsigned reciprocal = divide_up(1 << 20, size);  // exact for the indices of a run
#pragma unroll 6
    for (int i = lane_index(); i < count * size; i += kWarp) {
      const int row = i * reciprocal >> 20;
      const int column = i - row * size;
      const float2 moments = mean_and_scale[column];
      rows[row * inputs.kStride + column] =
          __float2bfloat16(args.normalizer.apply(__ldg(run + i), moments.x, moments.y));
    }
  }

  __device__ void record_rows(const ForwardArgs& args, int first, int count) {
    const unsigned octets = args.mlp.first.stride() / kRowPadding;
    uint4* run = reinterpret_cast<uint4*>(args.records) + static_cast<std::size_t>(first) * octets;
#pragma unroll 1
    for (unsigned i = lane_index(); i < count * octets; i += kWarp) {
      run[i] = inputs.octet(warp_index() * kWarp + i / octets, i % octets);
    }
  }
};

template <int kIn, int kOut, class Finish>
__global__ void __launch_bounds__(kForwardRows)
    fused_forward_kernel(const __grid_constant__ ForwardArgs args, const __grid_constant__ Finish finish) {
#if __CUDA_ARCH__ >= 800
  auto& shared = dynamic_shared<ForwardShared<kIn, kOut>>();
  shared.mlp.load(args.mlp);
  shared.inputs.fill([](int, int) { return uint4{}; });
  if (threadIdx.x < args.mlp.first.inputs) {
    shared.mean_and_scale[threadIdx.x] = {args.normalizer.mean[threadIdx.x], args.normalizer.scale[threadIdx.x]};
  }
  __syncthreads();

  auto& stage = shared.outputs[warp_index()];
  for (int first = blockIdx.x * kForwardRows + warp_index() * kWarp; first < args.rows;
       first += gridDim.x * kForwardRows) {
    const int row = first + lane_index();
    const bool active = row < args.rows && args.active[row] != 0;
    if (!__any_sync(kAllLanes, active)) continue;
    shared.read_rows(args, first, min(kWarp, args.rows - first));
    __syncwarp();
    if (first < args.recorded_rows) shared.record_rows(args, first, min(kWarp, args.recorded_rows - first));
#pragma unroll 1
    for (int half = 0; half < 2; ++half) {
      HiddenOutputs hidden;
      Sums outputs[kOut / kSide];
      shared.mlp.forward(shared.inputs, 2 * warp_index() + half, args.mlp.activation, hidden, outputs);
      stage.store(half, outputs);
    }
    __syncwarp();
    if (active) finish(row, {stage.rows[lane_index()]});
    __syncwarp();
  }
#endif
}

}  // namespace shoal::kernels::cuda
