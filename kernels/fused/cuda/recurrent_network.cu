// A block takes 16 agents through all the actor's layers, with their activations in shared memory. The warps share out
// each layer's outputs.
#include "kernels/fused/cuda/recurrent_network.cuh"
#include "kernels/fused/cuda/streamed_product.cuh"
#include "kernels/nn/layers/gru.h"
#include "kernels/nn/layers/lstm.h"

namespace shoal::kernels::cuda {
namespace {

constexpr int kTiles = 2;
constexpr int kRows = kTiles * kStreamedRows;

/// Shared memory holds three sets of rows: two that the layers alternate between, of which the first starts with the
/// inputs, and one for a hidden state. The outputs, as floats, replace that last set.
__host__ __device__ int shared_values(const StreamedActor& actor) {
  return kRows * (actor.input_stride + 2 * actor.stride);
}

struct ActArgs {
  StreamedActor actor;
  Inputs inputs;
  const float* parameters;
  const Bf16* rounded;
  ActBatch batch;
  int first_output;
  ActionRule rule;
};

#if __CUDA_ARCH__ >= 800
/// The whole block calls each function, which ends with a barrier.
class ActorBlock {
 public:
  __device__ explicit ActorBlock(const ActArgs& args)
      : args_(args), first_(blockIdx.x * kRows), rows_(min(kRows, args.batch.rows() - first_)) {}

  __device__ void gather(const SharedRows& x) const {
    for (int index = threadIdx.x; index < args_.inputs.stride; index += blockDim.x) {
      const InputColumn column = args_.inputs.column(index);
#pragma unroll 4
      for (int row = 0; row < rows_; ++row) x.set(row, index, column(first_ + row));
    }
    __syncthreads();
  }

  /// Calls `store(row, output, sum)`.
  __device__ void multiply(const SharedRows& x, const Linear& linear, const auto& store) const {
    for_own_outputs(linear.width(), [&](int first, const auto& for_sums) {
      StreamedSums sums[kTiles];
      add_streamed_product(sums, x, args_.rounded + linear.weights, linear.stride(), first, linear.outputs);
      for_sums([&](int tile, int sum, int row, int output) {
        store(row, output, (output < linear.outputs ? sums[tile][sum] : 0) + args_.parameters[linear.biases + output]);
      });
    });
  }

  template <class Cell>
  __device__ void step(const StreamedActor::Layer& layer, const SharedRows& x, const SharedRows& hidden,
                       const SharedRows& y) const {
    const int size = layer.from_hidden.inputs;
    const auto state = [&](int row, int index) -> float& {
      return args_.batch
          .hidden_state[std::size_t{1} * (first_ + row) * args_.actor.hidden_state_size + layer.first_state + index];
    };
    const auto state_before = [&](int row, int index) {
      return args_.batch.ended != nullptr && args_.batch.ended[first_ + row] != 0 ? 0 : state(row, index);
    };
    for (int i = threadIdx.x; i < rows_ * size; i += blockDim.x)
      hidden.set(i / size, i % size, state_before(i / size, i % size));
    __syncthreads();

    for_own_outputs(size, [&](int first, const auto& for_sums) {
      StreamedSums from_x[Cell::kGates][kTiles], from_h[Cell::kGates][kTiles];
      repeat<Cell::kGates>([&](int gate) {
        const auto add = [&](auto& sums, const SharedRows& rows, const Linear& linear) {
          add_streamed_product(sums, rows, args_.rounded + linear.weights + gate * size * linear.stride(),
                               linear.stride(), first, size);
        };
        add(from_x[gate], x, layer.linear);
        add(from_h[gate], hidden, layer.from_hidden);
      });
      for_sums([&](int tile, int sum, int row, int unit) {
        float gate_x[Cell::kGates], gate_h[Cell::kGates], before[Cell::kStates], after[Cell::kStates],
            saved[Cell::kSaved];
        repeat<Cell::kGates>([&](int gate) {
          gate_x[gate] = from_x[gate][tile][sum] + args_.parameters[layer.linear.biases + gate * size + unit];
          gate_h[gate] = from_h[gate][tile][sum] + args_.parameters[layer.from_hidden.biases + gate * size + unit];
        });
        repeat<Cell::kStates>([&](int part) { before[part] = state_before(row, part * size + unit); });
        Cell::template forward<QuickGates>(gate_x, gate_h, before, after, saved);
        repeat<Cell::kStates>([&](int part) { state(row, part * size + unit) = after[part]; });
        y.set(row, unit, after[0]);
      });
    });
  }

  __device__ void choose_actions(const SharedRows& x, float* outputs) const {
    const int stride = args_.actor.head.width() | 1;
    multiply(x, args_.actor.head, [&](int row, int output, float sum) { outputs[row * stride + output] = sum; });
    const int row = threadIdx.x;
    if (row < rows_ && args_.batch.active[first_ + row] != 0)
      choose(args_.batch, first_ + row, Outputs<float>{outputs + row * stride + args_.first_output}, args_.rule);
  }

 private:
  /// Calls `visit(first, for_sums)` for each 16 outputs of this warp, where `for_sums` goes through the lane's sums.
  __device__ void for_own_outputs(int outputs, const auto& visit) const {
#pragma unroll 1
    for (int first = warp_index() * kSide; first < outputs; first += blockDim.x / kWarp * kSide) {
      visit(first, [&](const auto& use) {
        repeat<kTiles * kStreamedSums>([&](int index) {
          const int tile = index / kStreamedSums, sum = index % kStreamedSums;
          const int row = tile * kStreamedRows + streamed_row(sum), output = first + streamed_output(sum);
          if (row < rows_ && output < outputs) use(tile, sum, row, output);
        });
      });
    }
    __syncthreads();
  }

  const ActArgs& args_;
  int first_, rows_;
};
#endif

struct RecurrentActKernel {
  static constexpr LaunchBounds kBounds{kBlockThreads, 2};

  ActArgs args;

  __device__ __forceinline__ void operator()() const {
#if __CUDA_ARCH__ >= 800
    extern __shared__ uint4 actor_rows[];
    if (const std::uint8_t* playing = args.batch.playing) {
      const int row = blockIdx.x * kRows + threadIdx.x;
      if (__syncthreads_or(threadIdx.x < kRows && row < args.batch.rows() && playing[row] != 0) == 0) return;
    }
    const StreamedActor& actor = args.actor;
    SharedRows x{reinterpret_cast<Bf16*>(actor_rows), actor.input_stride};
    SharedRows y{x.values + kRows * x.stride, actor.stride};
    const SharedRows hidden{y.values + kRows * y.stride, actor.stride};
    clear_shared(x.values, shared_values(actor));
    __syncthreads();

    const ActorBlock block(args);
    block.gather(x);
#pragma unroll 1
    for (int index = 0; index < actor.depth; ++index) {
      const StreamedActor::Layer& layer = actor.layers[index];
      if (layer.kind == StreamedActor::kGru) {
        block.step<GruCell>(layer, x, hidden, y);
      } else if (layer.kind == StreamedActor::kLstm) {
        block.step<LstmCell>(layer, x, hidden, y);
      } else {
        block.multiply(x, layer.linear, [&](int row, int output, float sum) {
          y.set(row, output, layer.activation == FastActivation::kTanh ? Tanh::of(sum) : Relu::of(sum));
        });
      }
      const SharedRows used = x;
      x = y;
      y = used;
    }
    block.choose_actions(x, reinterpret_cast<float*>(hidden.values));
#endif
  }
};

}  // namespace

std::optional<StreamedActor> StreamedActor::plan(const NetworkShape& shape) {
  const Net& net = shape.nets[kActor];
  if (net.hidden_state_size == 0 || net.layers.size() > StreamedActor::kMostLayers) return {};
  StreamedActor actor{.head = net.head};
  int widest = 0;
  for (const LayerShape& layer : net.layers) {
    const std::string& kind = layer.spec.kind;
    StreamedActor::Layer& entry = actor.layers[actor.depth++];
    if (kind == "dense" && as_fast(layer.activation)) {
      entry = {.kind = StreamedActor::kDense, .linear = layer.linears[0], .activation = *as_fast(layer.activation)};
    } else if (kind == GruCell::kName || kind == LstmCell::kName) {
      entry = {.kind = kind == GruCell::kName ? StreamedActor::kGru : StreamedActor::kLstm,
               .linear = layer.linears[0],
               .from_hidden = layer.linears[1],
               .first_state = actor.hidden_state_size};
    } else {
      return {};
    }
    for (const int size : layer.states) actor.hidden_state_size += size;
    widest = std::max(widest, layer.outputs);
  }
  actor.stride = SharedRows::stride_for(std::max(widest, 2 * (net.head.width() | 1)));
  actor.input_stride = std::max(SharedRows::stride_for(net.inputs), actor.stride);
  const bool fits = widest <= kMostFusedUnits && sizeof(Bf16) * shared_values(actor) <= kDefaultSharedBytes;
  return fits ? std::optional(actor) : std::nullopt;
}

void StreamedActor::act(const CudaQueue& queue, const ModelView& model, const ActBatch& batch) const {
  const Grid grid{dim3(divide_up(batch.rows(), kRows)), kBlockThreads, sizeof(Bf16) * shared_values(*this)};
  launch(queue, grid,
         RecurrentActKernel{ActArgs{.actor = *this,
                                    .inputs = Inputs(model.shape, kActor, model.normalizer, batch.observations),
                                    .parameters = model.parameters.values,
                                    .rounded = reinterpret_cast<const Bf16*>(model.parameters.rounded.data()),
                                    .batch = batch,
                                    .first_output = model.shape.first_action_output(),
                                    .rule = model.shape.action_rule()}});
}

}  // namespace shoal::kernels::cuda
