// The gradient of a WideNetwork, a chunk of the minibatch at a time. One kernel runs the forward pass, the loss and the
// backward pass, and writes each layer's inputs and gradient once, for cuBLAS to multiply. It sums the gradient of the
// biases, and of the critic's last layer, itself.
#pragma once

#include "kernels/fused/cuda/wide_network.cuh"

namespace shoal::kernels::cuda {

/// The two factors of a layer's weight gradient, each [row of the chunk][padded width].
struct LayerFactors {
  Bf16 *x, *grad_y;
};

/// What a block sums over its samples.
struct WideSums {
  static constexpr int kBiases = 0, kValueWeights = 3, kVectors = 4;

  float vectors[kVectors][kWideUnits];  // each layer's biases, and the weights of a critic's last layer
  LossSums<float> loss;
};

inline constexpr int kWideSumsSize = sizeof(WideSums) / sizeof(float);

/// Weighted sums over the samples of up to 16 blocks of columns. Row b of one product's sums collects block b.
class ColumnSums {
 public:
  /// `weights` are those of the samples at the lane's two `pair_column`s, in bf16.
  __device__ void add(int block, const Operand& values, uint2 weights = {kPairOfOnes, kPairOfOnes}) {
    Operand left;
    repeat<kPairs>([&](int pair) {
      left.pairs[pair] = pair_row(pair) != block ? 0 : pair < 2 ? weights.x : weights.y;
    });
    multiply_add(sums_, left, transposed(values));
  }

  __device__ void write(float* to) const {
    repeat<kPairs>([&](int pair) {
      *reinterpret_cast<float2*>(to + pair_row(pair) * kSide + column_of<ColumnOrder::kByLane>(pair)) =
          sums_.pairs[pair];
    });
  }

 private:
  Sums sums_{};
};

template <class Loss>
struct WideGradientArgs {
  WideNet nets[2];  // indexed by kActor and kCritic, as blockIdx.y is
  Inputs inputs[2];
  LayerFactors factors[2][3];
  Loss loss;
  Rollout rollout;
  RowsOfMinibatch source;
  int rows;
  WideSums* block_sums;  // [blockIdx.x][net], which all but a minibatch's first chunk add to
};

template <class Loss>
struct WideGradientKernel {
  WideGradientArgs<Loss> args;

  __device__ __forceinline__ void operator()() const {
#if __CUDA_ARCH__ >= 800
    WideWarp warp(args.nets[blockIdx.y], args.inputs[blockIdx.y]);
    ColumnSums sums[WideSums::kVectors];
    LossSums<float> terms;
    const int stride = gridDim.x * blockDim.x / kWarp * kSide;
    for (int first = (warp_index() * gridDim.x + blockIdx.x) * kSide; first < args.rows; first += stride) {
      const int sample = lane_index() < kSide ? args.source(first + lane_index()) : -1;
      __any_sync(kAllLanes, sample >= 0) ? add_rows(warp, first, sample, sums, terms) : clear_rows(first);
    }
    add_to_block_sums(sums, terms);
#endif
  }

 private:
  __device__ const MlpView& view() const { return args.nets[blockIdx.y].view; }
  __device__ const LayerFactors& factors(int layer) const { return args.factors[blockIdx.y][layer]; }

  /// Stores a block at row `first` of a matrix whose width is `values`, padded.
  __device__ static void store(Bf16* matrix, int values, int first, int block, const Operand& from) {
    const int width = padded(values), column = block * kSide + column_of<ColumnOrder::kByLane>(0);
    if (column >= width) return;
    repeat<2>([&](int pair) {
      *reinterpret_cast<uint2*>(matrix + (first + pair_row(pair)) * width + column) = {from.pairs[pair],
                                                                                       from.pairs[pair + 2]};
    });
  }

  __device__ void add_rows(WideWarp& warp, int first, int sample, ColumnSums (&sums)[WideSums::kVectors],
                           LossSums<float>& terms) const {
    const int net = blockIdx.y;
    const MlpView& own = view();
    warp.gather(sample, factors(0).x + first * own.first.stride());
    WideWarp::Hidden upper;
    const WideStage stage = warp.forward<2>(
        [&](int block, const Operand& lower) { store(factors(1).x, own.second.inputs, first, block, lower); }, upper);

    if (lane_index() < kSide) {
      using Record = typename Loss::Record;
      const Record record = sample >= 0 ? args.rollout.records.template at<Record>(sample) : Record{};
      differentiate_sample(args.loss.resolved(), net, OneSample<Record>{args.rollout, sample, record}, stage.of_lane(),
                           stage.width, terms);
    }
    __syncwarp();
    WideWarp::GradOutputs grad_outputs = {};
    warp.for_outputs([&](int block) {
      sums[WideSums::kBiases + 2].add(block, grad_outputs[block] = stage.load(0, block));
      if (net == kActor) store(factors(2).grad_y, stage.width, first, block, grad_outputs[block]);
    });
    if (net == kActor) {
      warp.for_upper([&](int block) { store(factors(2).x, own.last.inputs, first, block, upper[block]); });
    } else {
      const auto* grad_values = reinterpret_cast<const float2*>(stage.values + pair_column(0));
      const uint2 weights{round_pair(grad_values[0]), round_pair(grad_values[4])};
      warp.for_upper([&](int block) { sums[WideSums::kValueWeights].add(block, upper[block], weights); });
    }

    warp.backward_to_upper(grad_outputs, upper);
    warp.for_upper([&](int block) {
      store(factors(1).grad_y, own.second.outputs, first, block, upper[block]);
      sums[WideSums::kBiases + 1].add(block, upper[block]);
    });
#pragma unroll 1
    for (int block = 0; block * kSide < own.first.outputs; ++block) {
      const Operand grad_lower = warp.backward_to_lower(upper, block);
      store(factors(0).grad_y, own.first.outputs, first, block, grad_lower);
      sums[WideSums::kBiases].add(block, grad_lower);
    }
  }

  /// cuBLAS also multiplies the rows past the minibatch's end, since only the device knows where that is.
  __device__ void clear_rows(int first) const {
    const auto clear = [&](int layer, const Linear& linear) {
      const int vectors = padded(linear.width()) / kRowPadding;
      for (int i = lane_index(); i < kSide * vectors; i += kWarp)
        reinterpret_cast<uint4*>(factors(layer).grad_y)[first * vectors + i] = uint4{};
    };
    clear(0, view().first);
    clear(1, view().second);
    if (blockIdx.y == kActor) clear(2, view().last);
  }

  /// The warps' sums take the place of the weights in shared memory.
  __device__ void add_to_block_sums(const ColumnSums (&sums)[WideSums::kVectors], LossSums<float> terms) const {
    __syncthreads();
    WideSums* by_warp = &dynamic_shared<WideSums>();
    repeat<WideSums::kVectors>([&](int vector) { sums[vector].write(by_warp[warp_index()].vectors[vector]); });
    terms = sum_over_warp(terms);
    if (lane_index() == 0) by_warp[warp_index()].loss = terms;
    __syncthreads();
    auto* totals = reinterpret_cast<float*>(args.block_sums + 2 * blockIdx.x + blockIdx.y);
    for (int i = threadIdx.x; i < kWideSumsSize; i += blockDim.x) {
      float total = args.source.first > 0 ? totals[i] : 0;
      for (int warp = 0; warp < blockDim.x / kWarp; ++warp) total += reinterpret_cast<const float*>(by_warp + warp)[i];
      totals[i] = total;
    }
  }
};

/// Adds up the blocks' sums, and puts each where it belongs in the gradient.
struct FinishWideSumsKernel {
  const WideSums* block_sums;
  int blocks;
  MlpView nets[2];
  float *gradient, *terms;

  __device__ __forceinline__ void operator()() const {
    for_each_index(2 * kWideSumsSize, [&](int index) {
      float* to =
          place_of(index / kWideSumsSize, index % kWideSumsSize / kWideUnits, index % kWideSumsSize % kWideUnits);
      if (to == nullptr) return;
      float total = 0;
#pragma unroll 8
      for (int block = 0; block < blocks; ++block)
        total += reinterpret_cast<const float*>(block_sums + 2 * block)[index];
      *to = total;
    });
  }

 private:
  __device__ float* place_of(int net, int vector, int index) const {
    if (vector == WideSums::kVectors) return (index == kCriticTerm) == (net == kCritic) ? terms + index : nullptr;
    const Linear& layer = vector == 0 ? nets[net].first : vector == 1 ? nets[net].second : nets[net].last;
    if (vector != WideSums::kValueWeights)
      return index < padded(layer.width()) ? gradient + layer.biases + index : nullptr;
    return net == kCritic && index < layer.stride() ? gradient + layer.weights + index : nullptr;
  }
};

template <class Loss>
class WideGradient {
 public:
  WideGradient(Backend backend, const WideNetwork& network)
      : queue_(CudaQueue::of(backend)),
        blas_(CudaQueue::of(backend).blas()),
        network_(network),
        kernel_(queue_, std::type_identity<WideGradientKernel<Loss>>{}, network.warps() * kWarp,
                std::max<std::size_t>(network.shared_bytes(), network.warps() * sizeof(WideSums))),
        chunk_(std::min(round_up(network.load().minibatch_size, kSide), kMostChunkRows)),
        blocks_(kernel_.blocks(chunk_, network.warps() * kSide, 2)),
        block_sums_(backend, 2 * blocks_.x) {
    const auto matrix = [&](int width) {
      return buffers_.emplace_back(backend, static_cast<std::size_t>(chunk_) * padded(width)).data();
    };
    for_products([&](int net, int layer, const Linear& linear) {
      factors_[net][layer] = {matrix(linear.inputs), matrix(linear.width())};
    });
  }

  void operator()(const Rollout& rollout, const Minibatch& minibatch, const Loss& loss, float* gradient) const {
    WideGradientArgs<Loss> args{.nets = {network_.net(kActor), network_.net(kCritic)},
                                .inputs = {network_.inputs(kActor, rollout), network_.inputs(kCritic, rollout)},
                                .factors = {},
                                .loss = loss,
                                .rollout = rollout,
                                .source = {minibatch, 0},
                                .rows = 0,
                                .block_sums = block_sums_.data()};
    std::memcpy(args.factors, factors_, sizeof factors_);
    const int size = network_.load().minibatch_size;
    for (int first = 0; first < size; first += chunk_) {
      args.source.first = first;
      args.rows = round_up(std::min(chunk_, size - first), kSide);
      kernel_(blocks_, args);
      for_products([&](int net, int layer, const Linear& linear) {
        const auto [x, grad_y] = factors_[net][layer];
        blas_.multiply(linear.outputs, linear.stride(), args.rows, Matrix(grad_y, padded(linear.width())).transposed(),
                       {x, linear.stride()}, {gradient + linear.weights, linear.stride()}, first > 0);
      });
    }
    launch(queue_, grid_for(queue_, 2 * kWideSumsSize),
           FinishWideSumsKernel{.block_sums = block_sums_.data(),
                                .blocks = static_cast<int>(blocks_.x),
                                .nets = {args.nets[kActor].view, args.nets[kCritic].view},
                                .gradient = gradient,
                                .terms = gradient + network_.parameters()});
  }

 private:
  static constexpr int kMostChunkRows = 1 << 16;  // enough to repay loading the weights, and a bound on memory

  /// Calls `visit(net, layer, linear)` for each layer that is left to cuBLAS.
  void for_products(const auto& visit) const {
    for (const int net : {kActor, kCritic}) {
      const MlpView view = network_.net(net).view;
      visit(net, 0, view.first);
      visit(net, 1, view.second);
      if (net == kActor) visit(net, 2, view.last);
    }
  }

  const CudaQueue& queue_;
  const Blas& blas_;
  const WideNetwork& network_;
  ResidentKernel<WideGradientArgs<Loss>> kernel_;
  int chunk_;
  dim3 blocks_;
  Buffer<WideSums> block_sums_;
  std::vector<Buffer<Bf16>> buffers_;
  LayerFactors factors_[2][3] = {};
};

}  // namespace shoal::kernels::cuda
