// An MLP of two hidden layers, each up to 256 wide, whose weights fill most of a multiprocessor's shared memory. A warp
// takes 16 samples through it alone. It holds the second layer in registers, and makes the first a block at a time.
//
// Hidden units and outputs are in ColumnOrder::kByLane, so a lane's values of a sample are 8 consecutive bytes. Only
// the copy of the weights has to know that.
#pragma once

#include "kernels/fused/cuda/mlp_parts.cuh"

namespace shoal::kernels::cuda {

inline constexpr int kWideInputs = 128, kWideUnits = 256, kWideOutputs = 64;
inline constexpr int kWideWarps = kBlockThreads / kWarp;
inline constexpr int kFewestWideWarps = 4;  // one for each of a multiprocessor's tensor cores

using WideStage = OutputStage<kSide, ColumnOrder::kByLane>;

/// A layer's weights and biases in shared memory, padded with zeros. Each 16 x 16 block is whole, in the order in which
/// an ldmatrix reads it, so that whatever the sizes, the blocks of an unrolled loop lie a constant distance apart. They
/// are [in][out] if `kByInput`, and otherwise [out][in].
template <bool kByInput>
struct WideLayer {
  static constexpr int kBlockBytes = kSide * kSide * sizeof(Bf16);

  SHOAL_FN int first_bias_byte() const { return first_byte + out_blocks * in_blocks * kBlockBytes; }
  SHOAL_FN int end_byte() const { return first_bias_byte() + out_blocks * kSide * sizeof(float); }

  /// The whole block calls this, and then synchronises. A warp takes a block at a time, and a lane half a row of it.
  template <ColumnOrder kInputOrder>
  __device__ void copy(const MlpView& view, const Linear& linear) const {
    const int unit = lane_index() / 2, half = lane_index() % 2, vectors = linear.stride() / kRowPadding;
    const int row = (unit & 1) | (unit & 2) << 2 | (unit & 12) >> 1;  // as ColumnOrder::kByLane has it
    const auto* from = reinterpret_cast<const uint4*>(view.rounded + linear.weights);
    for (int out = warp_index(); out < out_blocks; out += blockDim.x / kWarp) {
      const int output = out * kSide + unit;
#pragma unroll 8
      for (int in = 0; in < in_blocks; ++in) {
        const int vector = 2 * in + half;
        const uint4 pairs =
            output < linear.outputs && vector < vectors ? __ldg(from + output * vectors + vector) : uint4{};
        uint4* to = &dynamic_shared<uint4>(byte_of(out, in)) + row;
        if constexpr (kInputOrder == ColumnOrder::kPlain) {
          to[half * kSide] = pairs;
        } else {
          reinterpret_cast<uint2*>(to)[half] = {pairs.x, pairs.z};
          reinterpret_cast<uint2*>(to + kSide)[half] = {pairs.y, pairs.w};
        }
      }
    }
    float* biases = &dynamic_shared<float>(first_bias_byte());
    for (int output = threadIdx.x; output < out_blocks * kSide; output += blockDim.x)
      biases[output] = output < linear.width() ? view.parameters[linear.biases + output] : 0;
  }

  __device__ Sums biases(int out) const {
    const float4 own = (&dynamic_shared<float4>(first_bias_byte()))[out * 4 + lane_index() % 4];
    return {{{own.x, own.y}, {own.x, own.y}, {own.z, own.w}, {own.z, own.w}}};
  }

  /// Transposed, it is the right factor of the backward pass. `kMore` blocks are added to its place in memory.
  template <bool kTransposed, int kMore>
  __device__ Operand weights(int out, int in) const {
    const int lane = lane_index(), crossed = (lane & 7) | (lane & 8) << 1 | (lane & 16) >> 1;
    const auto start = static_cast<std::uint32_t>(__cvta_generic_to_shared(&dynamic_shared<char>()));
    return load_block<kRight, kTransposed, kMore * kBlockBytes>(start + byte_of(out, in) +
                                                                (kTransposed ? lane : crossed) * sizeof(uint4));
  }

  __device__ int byte_of(int out, int in) const {
    return first_byte + (kByInput ? in * out_blocks + out : out * in_blocks + in) * kBlockBytes;
  }

  int in_blocks, out_blocks;
  int first_byte;
};

/// A net and its place in shared memory. The normaliser's moments follow, and then each warp's room, for its inputs and
/// later its outputs.
struct WideNet {
  static constexpr int kGroup = 4;  // blocks of the second layer that share one test of its width

  explicit WideNet(const MlpView& view) : view(view) {
    const auto blocks = [](int values) { return divide_up(values, kSide); };
    first = {blocks(view.first.inputs), blocks(view.first.outputs), 0};
    second = {first.out_blocks, round_up(blocks(view.second.outputs), kGroup), first.end_byte()};
    last = {second.out_blocks, blocks(view.last.width()), second.end_byte()};
    const int input_bytes = kSide * input_stride() * sizeof(Bf16);
    warp_bytes = round_up<int>(std::max(input_bytes, WideStage::bytes(view.last.width())), sizeof(uint4));
  }

  SHOAL_FN int input_stride() const { return first.in_blocks * kSide + kSpareColumns; }
  SHOAL_FN int bytes(int warps) const { return last.end_byte() + kWideInputs * sizeof(float2) + warps * warp_bytes; }

  MlpView view;
  WideLayer<false> first;
  WideLayer<true> second;
  WideLayer<false> last;
  int warp_bytes;
};

/// One warp's passes through a WideNet.
class WideWarp {
 public:
  using Hidden = Operand[kWideUnits / kSide];
  using GradOutputs = Operand[kWideOutputs / kSide];

  /// The whole block calls this. It ends with a barrier.
  __device__ WideWarp(const WideNet& net, const Inputs& from)
      : net_(net), from_(from), room_(&dynamic_shared<Bf16>(net.bytes(warp_index()))) {
    static_assert(kWideInputs <= kFewestWideWarps * kWarp);
    if (const int index = threadIdx.x; index < kWideInputs) {
      moments(index) =
          index < from.observation_size ? float2{from.normalizer.mean[index], from.normalizer.scale[index]} : float2{};
    }
    net.first.copy<ColumnOrder::kPlain>(net.view, net.view.first);
    net.second.copy<ColumnOrder::kByLane>(net.view, net.view.second);
    net.last.copy<ColumnOrder::kByLane>(net.view, net.view.last);
    __syncthreads();
  }

  /// Each of the first 16 lanes names a row, or -1 for zeros. `copy`, unless it is null, gets [16][padded inputs].
  __device__ void gather(int own_row, Bf16* copy) {
    __syncwarp();
    const int stride = net_.input_stride();
#pragma unroll 1
    for (int first = 0; first < net_.first.in_blocks * kSide; first += kWarp)
      gather_column(own_row, first + lane_index());
    __syncwarp();
    const auto corner = static_cast<std::uint32_t>(__cvta_generic_to_shared(room_));
    unrolled<kWideInputs / kSide>([&]<int kIn>(Constant<kIn>) {
      constexpr int kMore = kIn * kSide * sizeof(Bf16);
      inputs_[kIn] = {};
      if (kIn < net_.first.in_blocks)
        inputs_[kIn] = load_block<kLeft, false, kMore>(corner + offset_of_lane<kLeft, false>(stride));
    });
    const int vectors = from_.stride / kRowPadding;
    for (int i = lane_index(); i < kSide * vectors && copy != nullptr; i += kWarp)
      reinterpret_cast<uint4*>(copy)[i] = reinterpret_cast<const uint4*>(room_ + i / vectors * stride)[i % vectors];
    __syncwarp();
  }

  /// Calls `use_lower(block, values)` with the first layer's outputs, and leaves the second's in `upper`. In more than
  /// one part, the second layer takes fewer registers, but each part runs the first layer again.
  template <int kParts, class UseLower>
  __device__ WideStage forward(const UseLower& use_lower, Hidden& upper) const {
    unrolled<kParts>([&]<int kPart>(Constant<kPart>) {
      constexpr int kBlocks = kWideUnits / kSide / kParts, kFirst = kPart * kBlocks;
      Sums sums[kBlocks] = {};
      for_upper<kFirst, kBlocks>([&](int out) { sums[out - kFirst] = net_.second.biases(out); });
#pragma unroll 1
      for (int in = 0; in < net_.second.in_blocks && kFirst < net_.second.out_blocks; ++in) {
        const Operand values = lower(in);
        if (kPart == 0) use_lower(in, values);
        for_upper<kFirst, kBlocks>(
            [&](auto out) { multiply_add(sums[out - kFirst], values, net_.second.weights<false, out>(0, in)); });
      }
      with_pair_function(net_.view.activation, [&](auto function) {
        repeat<kBlocks>([&](int block) { upper[kFirst + block] = activated(function, sums[block]); });
      });
    });

    const WideStage stage{reinterpret_cast<float*>(room_), net_.view.last.width()};
#pragma unroll 1
    for (int out = 0; out < net_.last.out_blocks; ++out) {
      Sums outputs = net_.last.biases(out);
      for_upper([&](auto in) { multiply_add(outputs, upper[in], net_.last.weights<false, in>(out, 0)); });
      stage.store(0, out, outputs);
    }
    __syncwarp();
    return stage;
  }

  /// Replaces the second layer's outputs by the gradient of its sums.
  __device__ void backward_to_upper(const GradOutputs& grad_outputs, Hidden& upper) const {
    for_upper([&]<int kIn>(Constant<kIn>) {
      Sums sums{};
      for_outputs([&](int out) { multiply_add(sums, grad_outputs[out], net_.last.weights<true, kIn>(out, 0)); });
      upper[kIn] = chain(sums, upper[kIn]);
    });
  }

  /// One block of the gradient of the first layer's sums. That layer is run again, for want of registers to keep it in.
  __device__ Operand backward_to_lower(const Hidden& grad_upper, int in) const {
    Sums sums{};
    for_upper([&](auto out) { multiply_add(sums, grad_upper[out], net_.second.weights<true, out>(0, in)); });
    return chain(sums, lower(in));
  }

  // These visit the blocks in use, unrolled, so that arrays of blocks stay in registers.

  template <int kBegin = 0, int kBlocks = kWideUnits / kSide, class Visit>
  __device__ void for_upper(const Visit& visit) const {
    unrolled<kBlocks / WideNet::kGroup>([&]<int kIndex>(Constant<kIndex>) {
      constexpr int kFirst = kBegin + kIndex * WideNet::kGroup;
      if (kFirst > 0 && kFirst >= net_.second.out_blocks) return;
      unrolled<WideNet::kGroup>([&]<int kBlock>(Constant<kBlock>) { visit(Constant<kFirst + kBlock>{}); });
    });
  }
  __device__ void for_outputs(const auto& visit) const { for_first<kWideOutputs>(net_.last.out_blocks, visit); }

 private:
  __device__ void for_inputs(const auto& visit) const { for_first<kWideInputs>(net_.first.in_blocks, visit); }

  template <int kMostValues>
  __device__ static void for_first(int blocks, const auto& visit) {
    unrolled<kMostValues / kSide>([&](auto block) {
      if (block == 0 || block < blocks) visit(block);
    });
  }

  __device__ float2& moments(int index) const { return (&dynamic_shared<float2>(net_.last.end_byte()))[index]; }

  __device__ Operand lower(int out) const {
    Sums sums = net_.first.biases(out);
    for_inputs([&](auto in) { multiply_add(sums, inputs_[in], net_.first.weights<false, in>(out, 0)); });
    Operand values;
    with_pair_function(net_.view.activation, [&](auto function) { values = activated(function, sums); });
    return values;
  }

  __device__ Operand chain(const Sums& gradient, Operand values) const {
    with_pair_function(net_.view.activation, [&](auto function) { values = chained(function, gradient, values); });
    return values;
  }

  /// Observations of floats have all their loads in flight at once. Other columns are rare, and take a plain loop.
  __device__ void gather_column(int own_row, int index) const {
    const auto [mean, scale] = moments(index);
    const bool is_plain = index < from_.observation_size && from_.observations.are_floats();
    const auto set = [&](int row, float value) {
      if (index < net_.input_stride()) room_[row * net_.input_stride() + index] = __float2bfloat16(value);
    };
    float values[kSide];
    repeat<kSide>([&](int row) {
      const std::ptrdiff_t from = __shfl_sync(kAllLanes, own_row, row);
      values[row] = is_plain && from >= 0 ? from_.observations.floats()[from * from_.observation_size + index] : mean;
    });
    repeat<kSide>([&](int row) { set(row, from_.normalizer.apply(values[row], mean, scale)); });

    const bool is_other = !is_plain && index < net_.view.first.inputs;
    if (!__any_sync(kAllLanes, is_other)) return;
    const InputColumn column = from_.column(index);
#pragma unroll 1
    for (int row = 0; row < kSide; ++row) {
      if (const int from = __shfl_sync(kAllLanes, own_row, row); is_other && from >= 0) set(row, column(from));
    }
  }

  const WideNet& net_;
  const Inputs& from_;
  Bf16* room_;
  Operand inputs_[kWideInputs / kSide];
};

}  // namespace shoal::kernels::cuda
