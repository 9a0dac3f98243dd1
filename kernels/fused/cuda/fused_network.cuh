// Networks of two dense layers, with one tensor-core kernel for a whole pass.
#pragma once

#include "kernels/device/cuda/elementwise.h"
#include "kernels/fused/cuda/fused_backprop.cuh"
#include "kernels/fused/cuda/fused_forward.cuh"

namespace shoal::kernels::cuda {

/// A kernel whose blocks stay resident and loop, so that each loads the weights once. `Args` is its only member.
template <class Args>
class ResidentKernel {
 public:
  template <class Kernel>
  ResidentKernel(const CudaQueue& queue, std::type_identity<Kernel>, int threads, std::size_t shared_bytes)
      : queue_(queue),
        launch_([](const CudaQueue& on, Grid grid, const Args& args) { launch(on, grid, Kernel{args}); }),
        threads_(threads),
        shared_bytes_(shared_bytes) {
    const DeviceScope scope(queue.ordinal());
    const auto reserve = [&](auto* function) {
      check(cudaFuncSetAttribute(function, cudaFuncAttributeMaxDynamicSharedMemorySize, static_cast<int>(shared_bytes)),
            "reserve shared memory");
    };
    reserve(&run_alone<Kernel>);
    reserve(&run_copies<Kernel>);
    check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident_, run_alone<Kernel>, threads, shared_bytes),
          "size a launch");
  }

  int threads() const { return threads_; }

  /// `copies` sets of blocks, one for each net, share the card.
  dim3 blocks(int items, int per_block, int copies) const {
    return dim3(plan_resident_blocks(items, per_block, queue_.multiprocessors(), resident_, copies), copies);
  }
  void operator()(dim3 blocks, const Args& args) const {
    launch_(queue_, {blocks, dim3(threads_), shared_bytes_}, args);
  }

 private:
  const CudaQueue& queue_;
  void (*launch_)(const CudaQueue&, Grid, const Args&);
  int threads_;
  std::size_t shared_bytes_;
  int resident_ = 0;
};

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
  void forward(const ForwardArgs& args) const;

  int size_;
  int nets_per_block_ = 0;
  Selector select_;     // in a network that only acts
  Buffer<int> listed_;  // the count of the active rows, and then those
  std::optional<ResidentKernel<ForwardArgs>> forward_;
};

}  // namespace shoal::kernels::cuda
