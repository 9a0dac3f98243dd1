// Networks of two dense layers, with one tensor-core kernel for a whole pass.
#pragma once

#include "kernels/device/cuda/elementwise.h"
#include "kernels/fused/cuda/fused_backprop.cuh"
#include "kernels/fused/cuda/fused_forward.cuh"
#include "kernels/fused/cuda/resident_kernel.cuh"

namespace shoal::kernels::cuda {

class FusedNetwork final : public Network {
 public:
  /// The index of the cheapest FusedSize that fits the shape. Empty where the shape, the card or the build allows none.
  static std::optional<int> size_for(Backend backend, const NetworkShape& shape, NetworkLoad load);

  FusedNetwork(Backend backend, ModelView model, NetworkLoad load, int size);

  std::string description() const override { return "fused tensor-core kernels, bf16"; }
  void act(const ActBatch& batch) override;
  void estimate_values(const Rollout& rollout) override;

  // For the gradient's kernel, which each loss instantiates.

  void with_size(const auto& visit) const {
    for_each_fused_size([&, number = 0](auto size) mutable {
      if (number++ == size_) visit(size);
    });
  }
  MlpView view(int net) const;
  int minibatch_size() const { return load_.minibatch_size; }
  int parameters() const { return shape_.parameters(); }

 private:
  /// Joined observations are ready only after the rollout.
  bool values_while_acting() const { return shape_.state_size == 0; }
  ForwardArgs forward_args(int net, const Inputs& inputs, int rows, const std::uint8_t* active, float* values) const;
  Command forward(const ForwardArgs& args) const;

  const CudaQueue& queue_;
  int size_;
  int nets_per_block_ = 0;
  Selector select_;     // in a network that only acts
  Buffer<int> listed_;  // the count of the active rows, and then those
  std::optional<ResidentKernel<ForwardArgs>> forward_;
};

}  // namespace shoal::kernels::cuda
