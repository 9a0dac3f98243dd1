// Normalises observations, acts on them, values them and records them for the update, in one kernel that reads them
// once. Warps work alone, 32 rows at a time.
#pragma once

#include "kernels/fused/cuda/fused_mlp.cuh"

namespace shoal::kernels::cuda {

struct ForwardArgs {
  SHOAL_FN int most_outputs() const { return nets[kActor].last.width(); }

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

/// One warp's inputs in shared memory. The loads must be coherent, since a rollout's kernel also writes observations.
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
      inputs.values[row][column] = __float2bfloat16(args.inputs.normalizer.apply(run[i], moments.x, moments.y));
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
      const Bf16 value = __float2bfloat16(from.normalizer.apply(run[i], moments.x, moments.y));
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
};

/// A block's nets, and its warps' room, which take `bytes` of shared memory from `first_byte` on.
template <class Size>
class ForwardBlock {
 public:
  static int bytes(int warps, int most_outputs) {
    return sizeof(Shared) + warps * (sizeof(ForwardRows<Size>) + Stage::bytes(most_outputs));
  }

  /// The whole block calls this. It ends with a barrier.
  __device__ ForwardBlock(const ForwardArgs& args, int first_net, int first_byte)
      : shared_(dynamic_shared<Shared>(first_byte)),
        own_(reinterpret_cast<ForwardRows<Size>*>(&shared_ + 1)[warp_index()]),
        outputs_(&dynamic_shared<float>(first_byte + sizeof(Shared) + blockDim.x / kWarp * sizeof own_ +
                                        warp_index() * Stage::bytes(args.most_outputs()))),
        first_net_(first_net),
        nets_(Size::kNets == 1 ? 1 : args.wanted.size()) {
#pragma unroll 1
    for (int index = 0; index < nets_; ++index) shared_.nets[index].start_copy(args.nets[first_net + index]);
    if (const Normalizer& normalizer = args.inputs.normalizer;
        threadIdx.x < args.inputs.observation_size + args.inputs.state_size) {
      shared_.mean_and_scale[threadIdx.x] = {normalizer.mean[threadIdx.x], normalizer.scale[threadIdx.x]};
    }
    own_.clear();
    finish_copies();
  }

  /// The block takes as many rows as it has threads at a time, from `begin` on and `stride` apart.
  __device__ void run(const ForwardArgs& args, int begin, int end, int stride) const {
    for (int first = begin + warp_index() * kWarp; first < end; first += stride) {
      const int position = first + lane_index();
      const int row = args.listed != nullptr && position < end ? args.listed[position] : position;
      const bool active = position < end && args.active[row] != 0;
      if (!__any_sync(kAllLanes, active)) continue;
      const int count = min(kWarp, end - first);
      args.listed != nullptr ? own_.read_each(args.inputs, RowsListed{args.listed + first}, count)
                             : own_.read(args, shared_.mean_and_scale, first, count);
      __syncwarp();
#pragma unroll 1
      for (int index = 0; index < nets_; ++index) {
        const auto outputs = run_net(shared_.nets[index], args.nets[first_net_ + index]);
        if (first_net_ + index == kActor) {
          if (active) choose(args.batch, row, outputs, args.rule);
        } else {
          if (active) args.values[row] = outputs[0];
          if (args.records.first != nullptr) own_.record(args, first, count);
        }
        __syncwarp();
      }
    }
  }

 private:
  using Mlp = SharedMlp<Size>;
  using Stage = OutputStage<kWarp>;

  struct Shared {
    Mlp nets[Size::kNets];
    float2 mean_and_scale[Size::kIn];
  };

  __device__ Outputs<float, Stage::kStride> run_net(const Mlp& mlp, const MlpView& view) const {
    const Stage stage{outputs_, view.last.width()};
#pragma unroll 1
    for (int first = 0; first < kWarp / kSide; first += Size::kRowBlocks) {
      typename Mlp::Hidden lower, upper;
      mlp.run_hidden_layers([&](int row, int in) { return own_.inputs.load(first + row, in); }, view.activation, lower,
                            upper);
      mlp.run_last_layer(upper, stage, first);
    }
    __syncwarp();
    return stage.of_lane();
  }

  Shared& shared_;
  ForwardRows<Size>& own_;
  float* outputs_;
  int first_net_, nets_;
};

template <class Size>
struct FusedForwardKernel {
  static constexpr LaunchBounds kBounds{kBlockThreads, Size::kIsWide ? 1 : 2};

  ForwardArgs args;

  __device__ __forceinline__ void operator()() const {
#if __CUDA_ARCH__ >= 800
    const ForwardBlock<Size> block(args, args.wanted.begin + blockIdx.y, 0);
    const int rows = args.listed != nullptr ? *args.listed_count : args.rows;
    block.run(args, blockIdx.x * blockDim.x, rows, gridDim.x * blockDim.x);
#endif
  }
};

}  // namespace shoal::kernels::cuda
