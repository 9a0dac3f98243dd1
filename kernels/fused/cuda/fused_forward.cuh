// Normalises observations, acts on them, values them and records them for the update, in one kernel that reads them
// once. Warps work alone, 32 rows at a time.
#pragma once

#include "kernels/fused/cuda/fused_mlp.cuh"
#include "kernels/nn/network.h"

namespace shoal::kernels::cuda {

struct ForwardArgs {
  MlpView nets[2];    // indexed by kActor and kCritic
  IndexRange wanted;  // which of `nets` to run
  Inputs inputs;
  int rows;
  const std::uint8_t* active;  // [row]
  float* values;               // [row], from the critic
  Records records;             // [row], for the critic's inputs; may be null
  ActBatch batch;              // for the actor
  ActionRule rule;
  const int *listed = nullptr, *listed_count = nullptr;  // the active rows, where they are few and scattered
};

/// One warp's part of shared memory.
template <class Size>
struct ForwardRows {
  __device__ void clear() {
#pragma unroll
    for (int index = 0; index < Size::kIn / kRowPadding; ++index) inputs.vector(lane_index(), index) = uint4{};
  }

  /// The rows are contiguous, so the warp reads them as one run, whatever their length.
  __device__ void read(const ForwardArgs& args, const float2* mean_and_scale, int first, int count) {
    const int size = args.inputs.observation_size;
    if (!args.inputs.observations.are_floats()) return read_each(args.inputs, RowsInOrder{first}, count);
    const float* run = args.inputs.observations.floats() + static_cast<std::size_t>(first) * size;
    const unsigned reciprocal = divide_up(1 << 20, size);  // exact for the indices of a run
#pragma unroll 6
    for (int i = lane_index(); i < count * size; i += kWarp) {
      const int row = i * reciprocal >> 20;
      const int column = i - row * size;
      const float2 moments = mean_and_scale[column];
      inputs.values[row][column] = __float2bfloat16(args.inputs.normalizer.apply(__ldg(run + i), moments.x, moments.y));
    }
    if (args.inputs.ids + args.inputs.state_size > 0) read_ids_and_states(args.inputs, mean_and_scale, first, count);
  }

  __device__ void read_each(const Inputs& from, auto source, int count) {
#pragma unroll 1
    for (int index = lane_index(); index < from.stride; index += kWarp) {
      const InputColumn column = from.column(index);
#pragma unroll 1
      for (int row = 0; row < count; ++row) inputs.values[row][index] = __float2bfloat16(column(source(row)));
    }
  }

  /// Each environment's state is read once, for all its rows.
  __device__ void read_ids_and_states(const Inputs& from, const float2* mean_and_scale, int first, int count) {
#pragma unroll 1
    for (int id = 0; id < from.ids; ++id) {
      inputs.values[lane_index()][from.observation_size + id] =
          __float2bfloat16((first + lane_index()) % from.ids == id ? 1.f : 0.f);
    }
    const int first_env = first / from.agents;
    const int values = ((first + count - 1) / from.agents + 1 - first_env) * from.state_size;
    const float* run = from.states.floats() + static_cast<std::size_t>(first_env) * from.state_size;
#pragma unroll 2
    for (int i = lane_index(); i < values; i += kWarp) {
      const int env = i / from.state_size, index = i - env * from.state_size;
      const float2 moments = mean_and_scale[from.first_state + index];
      const Bf16 value = __float2bfloat16(from.normalizer.apply(__ldg(run + i), moments.x, moments.y));
      const int begin = (first_env + env) * from.agents - first;
#pragma unroll 1
      for (int row = max(begin, 0); row < min(begin + from.agents, count); ++row)
        inputs.values[row][from.observation_size + from.ids + index] = value;
    }
  }

  __device__ void record(const ForwardArgs& args, int first, int count) {
    const unsigned size = args.records.size;
    const unsigned reciprocal = divide_up(1 << 20, size);
    const int vectors = args.inputs.stride / kRowPadding;
    auto* run = reinterpret_cast<uint4*>(&args.records.at(first));
#pragma unroll 1
    for (unsigned i = lane_index(); i < count * size; i += kWarp) {
      const int row = i * reciprocal >> 20;
      const int vector = i - row * size - 1;
      // Also zeroing the slot of the loss's record fills whole 32-byte sectors, which the cache need not fetch first.
      run[i] = vector >= 0 && vector < vectors ? inputs.vector(row, vector) : uint4{};
    }
  }

  SharedMatrix<kWarp, Size::kIn> inputs;
  OutputStage<kWarp> outputs;
};

/// Followed by a ForwardRows for each warp.
template <class Size>
struct ForwardShared {
  __device__ ForwardRows<Size>& rows() { return reinterpret_cast<ForwardRows<Size>*>(this + 1)[warp_index()]; }

  SharedMlp<Size> nets[Size::kNets];
  float2 mean_and_scale[Size::kIn];
};

template <class Size>
struct FusedForwardKernel {
  static constexpr LaunchBounds kBounds{kBlockThreads, Size::kNets};

  ForwardArgs args;

  __device__ __forceinline__ void operator()() const {
#if __CUDA_ARCH__ >= 800
    auto& shared = dynamic_shared<ForwardShared<Size>>();
    const int first_net = args.wanted.begin + blockIdx.y;
    const int nets = Size::kNets == 1 ? 1 : args.wanted.size();
#pragma unroll 1
    for (int index = 0; index < nets; ++index) shared.nets[index].start_copy(args.nets[first_net + index]);
    if (const Normalizer& normalizer = args.inputs.normalizer;
        threadIdx.x < args.inputs.observation_size + args.inputs.state_size) {
      shared.mean_and_scale[threadIdx.x] = {normalizer.mean[threadIdx.x], normalizer.scale[threadIdx.x]};
    }
    ForwardRows<Size>& own = shared.rows();
    own.clear();
    finish_copies();

    const int rows = args.listed != nullptr ? *args.listed_count : args.rows;
    for (int first = blockIdx.x * blockDim.x + warp_index() * kWarp; first < rows; first += gridDim.x * blockDim.x) {
      const int position = first + lane_index();
      const int row = args.listed != nullptr && position < rows ? args.listed[position] : position;
      const bool active = position < rows && args.active[row] != 0;
      if (!__any_sync(kAllLanes, active)) continue;
      const int count = min(kWarp, rows - first);
      args.listed != nullptr ? own.read_each(args.inputs, RowsListed{args.listed + first}, count)
                             : own.read(args, shared.mean_and_scale, first, count);
      __syncwarp();
#pragma unroll 1
      for (int index = 0; index < nets; ++index) {
        const SharedMlp<Size>& mlp = shared.nets[index];
        const MlpView& view = args.nets[first_net + index];
#pragma unroll 1
        for (int half = 0; half < 2; ++half) {
          HiddenOutputs<Size> hidden;
          mlp.forward(own.inputs, half, view.activation, hidden);
          own.outputs.store(half, 0, mlp.last.forward(hidden.second, 0));
          if (view.output_blocks() > 1) own.outputs.store(half, 1, mlp.last.forward(hidden.second, 1));
        }
        __syncwarp();
        const Outputs<float> outputs{own.outputs.rows[lane_index()]};
        if (first_net + index == kActor) {
          if (active) choose(args.batch, row, outputs, args.rule);
        } else {
          if (active) args.values[row] = outputs[0];
          if (args.records.first != nullptr) own.record(args, first, count);
        }
        __syncwarp();
      }
    }
#endif
  }
};

}  // namespace shoal::kernels::cuda
