// A whole recurrence (see ../recurrence.h) in one kernel for each direction. A block takes a few rows through all the
// steps. Each warp has 16 of the units, and each lane keeps the state of two of them, in every fourth row, in its
// registers. Only the factor of the next product passes through shared memory, so a step needs a single barrier.
#pragma once

#include "kernels/device/cuda/tensor_core.cuh"

namespace shoal::kernels::cuda {

/// Up to this many units, the warps keep the weights in their registers. Otherwise they read them in each step.
inline constexpr int kMostResidentUnits = 128;
/// For more units, cuBLAS's one reading of the weights in each step is the quicker.
inline constexpr int kMostFusedUnits = 256;

struct QuickGates {
  SHOAL_FN static float tanh(float x) {
#ifdef __CUDA_ARCH__
    asm("tanh.approx.f32 %0, %0;" : "+f"(x));
#endif
    return x;
  }
  SHOAL_FN static float sigmoid(float x) { return 0.5f + 0.5f * tanh(0.5f * x); }
};

/// The hidden state's weights in bf16, as [direction][warp][gate][depth / 16][lane] operands of `mma`. A lane takes
/// eight neighbouring values of both factors, which is not the instruction's order, but a sum's terms may come in any.
struct PackedWeights {
  __host__ __device__ int warps() const { return divide_up(size, kSide); }
  __host__ __device__ int depth() const { return round_up(size, kMostResidentUnits); }
  /// In one direction.
  __host__ __device__ int operands() const { return warps() * gates * depth() / kSide; }
  __host__ __device__ int pairs() const { return 2 * operands() * kWarp * kPairs; }

  /// Fills in one pair of values, from the [gate][size][size] `weights`.
  __device__ void pack(const float* weights, int operand, int lane, int pair) const {
    const bool is_backward = operand >= operands();
    const int own = operand % operands(), blocks = depth() / kSide;
    const int block = own % blocks, gate = own / blocks % gates;
    const int unit = own / blocks / gates * kSide + lane / 4 * 2 + pair % 2;
    const int first = block / 2 * 2 * kSide + lane % 4 * 8 + block % 2 * 4 + pair / 2 * 2;
    const auto weight = [&](int k) {
      if (unit >= size || k >= size) return 0.f;
      return weights[(gate * size + (is_backward ? k : unit)) * size + (is_backward ? unit : k)];
    };
    values[(operand * kWarp + lane) * kPairs + pair] = round_pair({weight(first), weight(first + 1)});
  }

  std::uint32_t* values;
  int gates, size;
};

struct PackWeightsKernel {
  PackedWeights packed;
  const float* weights;

  __device__ __forceinline__ void operator()() const {
    for_each_index(packed.pairs(),
                   [&](int i) { packed.pack(weights, i / (kWarp * kPairs), i / kPairs % kWarp, i % kPairs); });
  }
};

/// Two neighbouring values of a matrix, as loaded. They are widened on use, so that nothing waits for the load before.
template <class T>
struct alignas(2 * sizeof(T)) StoredPair {
  __device__ static StoredPair& at(const T* first) { return *reinterpret_cast<StoredPair*>(const_cast<T*>(first)); }
  __device__ float operator[](int side) const { return side == 0 ? pair.x : pair.y; }
  __device__ void set(float first, float second) { pair = {first, second}; }

  float2 pair;
};

template <>
struct StoredPair<Bf16> {
  __device__ static StoredPair& at(const Bf16* first) {
    return *reinterpret_cast<StoredPair*>(const_cast<Bf16*>(first));
  }
  __device__ float operator[](int side) const { return __uint_as_float(side == 0 ? pair << 16 : pair & 0xffff0000); }
  __device__ void set(float first, float second) { pair = round_pair({first, second}); }

  std::uint32_t pair;
};

template <class T>
__device__ __forceinline__ StoredPair<T>& pair_at(const T* first) {
  return StoredPair<T>::at(first);
}

/// A block takes up to `kQuads` groups of four rows.
template <int kRowQuads, bool kKeepsWeights>
struct RecurrenceTiling {
  static constexpr int kQuads = kRowQuads, kTiles = divide_up(kQuads, 2);
  static constexpr bool kResident = kKeepsWeights;
  static constexpr int kMostThreads = (kResident ? kMostResidentUnits : kMostFusedUnits) / kSide * kWarp;

  /// Of the rows in shared memory. With `row_offset`, it spreads both loads and stores over the banks.
  __host__ __device__ static int row_stride(int values) { return values + 16; }
  __host__ __device__ static int row_offset(int row, int values) { return row * row_stride(values) + row / 4 * 32; }
  __host__ __device__ static int factor_size(int values) { return row_offset(8 * kTiles, values); }
};

/// One thread's share of a block's products. The factor has one value for each unit, or backwards one for each gate.
template <class Tiling, int kGates, bool kBackward>
class RecurrentProduct {
 public:
  static constexpr int kQuads = Tiling::kQuads;

  /// The whole block calls this.
  __device__ RecurrentProduct(const PackedWeights& packed, int block_rows, int all_rows)
      : depth_(Tiling::kResident ? kMostResidentUnits : packed.depth()),
        first_row_(blockIdx.x * block_rows),
        rows_(unit() < packed.size ? min(block_rows, all_rows - first_row_) : 0),
        weights_(reinterpret_cast<const uint4*>(packed.values) + lane_index() +
                 ((kBackward ? packed.operands() : 0) + warp_index() * kGates * depth_ / kSide) * kWarp) {
    if constexpr (Tiling::kResident) repeat<kHeld>([&](int index) { held_[index] = __ldg(weights_ + index * kWarp); });
    for (int i = threadIdx.x; i < 2 * factor_size() / kRowPadding; i += blockDim.x)
      reinterpret_cast<uint4*>(factors())[i] = uint4{};
    __syncthreads();
  }

  /// The first of this thread's two units.
  __device__ static int unit() { return warp_index() * kSide + lane_index() / 4 * 2; }
  __device__ int row(int quad) const { return first_row_ + local_row(quad); }
  __device__ bool has(int quad) const { return local_row(quad) < rows_; }

  /// Sets this thread's part of the next factor.
  __device__ void set(int quad, int part, float first, float second) const {
    Bf16* next = factors() + factor_size() - current_;
    pair_at(next + Tiling::row_offset(local_row(quad), values()) + part * depth_ + unit()).set(first, second);
  }

  /// The whole block calls this, once it has set the next factor. `sums` is [quad][unit][gate].
  __device__ void multiply(float (&sums)[kQuads][2][kGates]) {
    __syncthreads();
    current_ = factor_size() - current_;
    // Column n of the instruction's result is row n / 2 + n % 2 * 4 of a tile.
    const Bf16* factor = factors() + current_ + lane_index() % 4 * 8 +
                         Tiling::row_offset(lane_index() / 8 + lane_index() / 4 % 2 * 4, values());
    float2 products[Tiling::kTiles][kGates][2] = {};
#pragma unroll(Tiling::kResident ? kMostResidentUnits / (2 * kSide) : 1)
    for (int block = 0; block < depth_ / kSide; block += 2) {
      repeat<kGates * Tiling::kTiles>([&](int index) {
        const int gate = index / Tiling::kTiles, tile = index % Tiling::kTiles;
        const uint4 x = *reinterpret_cast<const uint4*>(factor + Tiling::row_offset(8 * tile, values()) +
                                                        (kBackward ? gate * depth_ : 0) + block * kSide);
        multiply_add_half(products[tile][gate][0], products[tile][gate][1], weights(gate, block), x.x, x.y);
        multiply_add_half(products[tile][gate][0], products[tile][gate][1], weights(gate, block + 1), x.z, x.w);
      });
    }
    repeat<kQuads * 2 * kGates>([&](int index) {
      const int quad = index / (2 * kGates), side = index / kGates % 2, gate = index % kGates;
      const float2 pair = products[quad / 2][gate][side];
      sums[quad][side][gate] = quad % 2 == 0 ? pair.x : pair.y;
    });
  }

 private:
  static constexpr int kHeld = Tiling::kResident ? kGates * kMostResidentUnits / kSide : 1;

  __device__ static int local_row(int quad) { return 4 * quad + lane_index() % 4; }
  __device__ static Bf16* factors() {
    extern __shared__ uint4 recurrence_factors[];
    return reinterpret_cast<Bf16*>(recurrence_factors);
  }
  __device__ int values() const { return (kBackward ? kGates : 1) * depth_; }
  __device__ int factor_size() const { return Tiling::factor_size(values()); }

  __device__ Operand weights(int gate, int block) const {
    const int index = gate * depth_ / kSide + block;
    return detail::bit_cast<Operand>(Tiling::kResident ? held_[index] : __ldg(weights_ + index * kWarp));
  }

  int depth_, first_row_, rows_;
  int current_ = 0;  // where the factor in use starts; the next one lies before or behind it
  const uint4* weights_;
  uint4 held_[kHeld];
};

template <class Tiling, class Cell, class T>
struct RecurrenceKernel {
  static constexpr LaunchBounds kBounds{Tiling::kMostThreads, 1};

  Recurrence<Cell, T> arrays;
  PackedWeights packed;
  int block_rows;

  __device__ __forceinline__ void operator()() const {
#if __CUDA_ARCH__ >= 800
    constexpr int kQuads = Tiling::kQuads, kGates = Cell::kGates, kStates = Cell::kStates;
    RecurrentProduct<Tiling, kGates, false> product(packed, block_rows, arrays.rows);
    const int unit = product.unit();
    StoredPair<float> input_biases[kGates], hidden_biases[kGates];
    repeat<kGates>([&](int gate) {
      input_biases[gate] = pair_at(arrays.input_biases + gate * arrays.size + unit % arrays.size);
      hidden_biases[gate] = pair_at(arrays.hidden_biases + gate * arrays.size + unit % arrays.size);
    });

    struct Loaded {
      StoredPair<T> x[kGates];
      int carries;
    } ahead[kQuads] = {};
    const auto load_step = [&](int step) {
      repeat<kQuads>([&](int quad) {
        if (!product.has(quad) || step == arrays.steps) return;
        const int row = product.row(quad);
        repeat<kGates>([&](int gate) { ahead[quad].x[gate] = pair_at(arrays.x + arrays.gate(step, row, gate, unit)); });
        ahead[quad].carries = step + 1 < arrays.steps ? arrays.continues[step * arrays.rows + row] : 0;
      });
    };
    load_step(0);

    float state[kQuads][2][kStates] = {};
    repeat<kQuads * kStates>([&](int index) {
      const int quad = index / kStates, part = index % kStates;
      if (!product.has(quad)) return;
      const StoredPair<float> first = pair_at(arrays.before[part] + arrays.unit(0, product.row(quad), unit));
      repeat<2>([&](int side) { state[quad][side][part] = first[side]; });
    });

#pragma unroll 1
    for (int step = 0; step < arrays.steps; ++step) {
      Loaded loaded[kQuads];
      repeat<kQuads>([&](int quad) {
        loaded[quad] = ahead[quad];
        product.set(quad, 0, state[quad][0][0], state[quad][1][0]);
      });
      load_step(step + 1);
      float h[kQuads][2][kGates];
      product.multiply(h);

      float after[kQuads][2][kStates], saved[kQuads][2][Cell::kSaved];
      repeat<kQuads * 2>([&](int index) {
        const int quad = index / 2, side = index % 2;
        float x[kGates];
        repeat<kGates>([&](int gate) {
          x[gate] = loaded[quad].x[gate][side] + input_biases[gate][side];
          h[quad][side][gate] += hidden_biases[gate][side];
        });
        Cell::template forward<QuickGates>(x, h[quad][side], state[quad][side], after[quad][side], saved[quad][side]);
      });

      repeat<kQuads>([&](int quad) {
        if (!product.has(quad)) return;
        const int row = product.row(quad), at = arrays.unit(step, row, unit);
        const auto store = [&](auto* to, const auto& values, int index) {
          pair_at(to).set(values[quad][0][index], values[quad][1][index]);
        };
        store(arrays.y + at, after, 0);
        if (arrays.is_for_gradient) {
          repeat<Cell::kSaved>([&](int index) { store(arrays.saved(step, row, index, unit), saved, index); });
          repeat<kStates>([&](int part) { store(arrays.saved_before[part] + at, state, part); });
        } else {
          repeat<kStates>([&](int part) { store(arrays.before[part] + at, state, part); });
          repeat<kStates>([&](int part) { store(arrays.after[part] + at, after, part); });
        }
      });
      repeat<kQuads * 2 * kStates>([&](int index) {
        const int quad = index / (2 * kStates), side = index / kStates % 2, part = index % kStates;
        state[quad][side][part] = loaded[quad].carries != 0 ? after[quad][side][part] : 0;
      });
    }
#endif
  }
};

/// `block_sums` is [input, hidden][blockIdx.x][gate][size], for the biases' gradients.
template <class Tiling, class Cell, class T>
struct RecurrenceBackwardKernel {
  static constexpr LaunchBounds kBounds{Tiling::kMostThreads, 1};

  Recurrence<Cell, T> arrays;
  PackedWeights packed;
  int block_rows;
  const T* grad_y;
  float* block_sums;

  __device__ __forceinline__ void operator()() const {
#if __CUDA_ARCH__ >= 800
    constexpr int kQuads = Tiling::kQuads, kGates = Cell::kGates, kStates = Cell::kStates;
    RecurrentProduct<Tiling, kGates, true> product(packed, block_rows, arrays.rows);
    const int unit = product.unit();

    struct Loaded {
      StoredPair<T> saved[Cell::kSaved], before[kStates], grad_y;
      int carries;
    } ahead[kQuads] = {};
    const auto load_step = [&](int step) {
      repeat<kQuads>([&](int quad) {
        if (!product.has(quad) || step < 0) return;
        const int row = product.row(quad), at = arrays.unit(step, row, unit);
        Loaded& own = ahead[quad];
        repeat<Cell::kSaved>([&](int index) { own.saved[index] = pair_at(arrays.saved(step, row, index, unit)); });
        repeat<kStates>([&](int part) { own.before[part] = pair_at(arrays.saved_before[part] + at); });
        own.grad_y = pair_at(grad_y + at);
        own.carries = step + 1 < arrays.steps ? arrays.continues[step * arrays.rows + row] : 0;
      });
    };
    load_step(arrays.steps - 1);

    float grad_state[kQuads][2][kStates] = {};
    float bias_sums[2][2][kGates] = {};  // [input, hidden][unit][gate]
#pragma unroll 1
    for (int step = arrays.steps - 1; step >= 0; --step) {
      Loaded loaded[kQuads];
      repeat<kQuads>([&](int quad) { loaded[quad] = ahead[quad]; });
      if constexpr (Tiling::kResident) load_step(step - 1);  // other blocks have no registers to spare until later
      float through_h[kQuads][2][kGates];
      product.multiply(through_h);

      repeat<kQuads>([&](int quad) {
        const Loaded& own = loaded[quad];
        float grad_x[2][kGates], grad_h[2][kGates];
        repeat<2>([&](int side) {
          float saved[Cell::kSaved], before[kStates], grad_after[kStates];
          repeat<Cell::kSaved>([&](int index) { saved[index] = own.saved[index][side]; });
          repeat<kGates>([&](int gate) { grad_state[quad][side][0] += through_h[quad][side][gate]; });
          repeat<kStates>([&](int part) {
            before[part] = own.before[part][side];
            grad_after[part] = own.carries != 0 ? grad_state[quad][side][part] : 0;
          });
          grad_after[0] += own.grad_y[side];
          Cell::backward(saved, before, grad_after, grad_x[side], grad_h[side], grad_state[quad][side]);
          repeat<kGates>([&](int gate) {
            bias_sums[0][side][gate] += grad_x[side][gate];
            bias_sums[1][side][gate] += grad_h[side][gate];
          });
        });
        repeat<kGates>([&](int gate) { product.set(quad, gate, grad_h[0][gate], grad_h[1][gate]); });
        if (!product.has(quad)) return;
        repeat<kGates>([&](int gate) {
          const int at = arrays.gate(step, product.row(quad), gate, unit);
          pair_at(arrays.x + at).set(grad_x[0][gate], grad_x[1][gate]);
          pair_at(arrays.h + at).set(grad_h[0][gate], grad_h[1][gate]);
        });
      });
      if constexpr (!Tiling::kResident) load_step(step - 1);
    }

    repeat<2 * 2 * kGates>([&](int index) {
      const int source = index / (2 * kGates), side = index / kGates % 2, gate = index % kGates;
      float sum = bias_sums[source][side][gate];
      for (int gap = 1; gap < 4; gap *= 2) sum += __shfl_xor_sync(kAllLanes, sum, gap);
      if (lane_index() % 4 == 0 && unit < arrays.size)
        block_sums[((source * gridDim.x + blockIdx.x) * kGates + gate) * arrays.size + unit + side] = sum;
    });
#endif
  }
};

}  // namespace shoal::kernels::cuda
