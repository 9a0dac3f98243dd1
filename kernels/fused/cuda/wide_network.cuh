// Networks of two dense layers that are too wide for FusedNetwork. One kernel takes a sample through all the layers,
// but the weights' gradient fits no block's registers, so cuBLAS computes that.
#pragma once

#include "kernels/fused/cuda/resident_kernel.cuh"
#include "kernels/fused/cuda/wide_mlp.cuh"

namespace shoal::kernels::cuda {

struct WideForwardArgs {
  WideNet net;
  Inputs inputs;
  int rows;
  const std::uint8_t* active;  // [row]
  float* values;               // [row] for a critic, and null for an actor
  ActBatch batch = {};
  ActionRule rule = {};
};

class WideNetwork final : public Network {
 public:
  /// Whether the shape, the card and the build allow it.
  static bool fits(Backend backend, const NetworkShape& shape, NetworkLoad load);

  WideNetwork(Backend backend, ModelView model, NetworkLoad load);

  std::string description() const override { return "fused tensor-core kernels and cuBLAS, bf16"; }
  void act(const ActBatch& batch) override;
  void estimate_values(const Rollout& rollout) override;

  // For the gradient's kernel, which each loss instantiates.

  WideNet net(int index) const { return WideNet(MlpView::of(shape_.nets[index], model_.parameters)); }
  Inputs inputs(int net, const Rollout& rollout) const { return {shape_, net, model_.normalizer, rollout}; }
  int parameters() const { return shape_.parameters(); }
  int warps() const { return warps_; }
  int shared_bytes() const { return shared_bytes_; }

 private:
  void forward(const WideForwardArgs& args) const;

  int warps_, shared_bytes_;
  ResidentKernel<WideForwardArgs> forward_;
};

}  // namespace shoal::kernels::cuda
