#pragma once

#include "kernels/device/cuda/launch.cuh"

namespace shoal::kernels::cuda {

/// Lets a kernel have all the shared memory of a block. The limit belongs to the function, whoever launches it.
inline void allow_all_shared_memory(const CudaQueue& queue, auto* function) {
  check(cudaFuncSetAttribute(function, cudaFuncAttributeMaxDynamicSharedMemorySize,
                             static_cast<int>(queue.shared_bytes())),
        "reserve shared memory");
}

/// A kernel whose blocks stay resident and loop, so that each loads the weights once. `Args` is its only member.
template <class Args>
class ResidentKernel {
 public:
  template <class Kernel>
  ResidentKernel(const CudaQueue& queue, std::type_identity<Kernel>, int threads, std::size_t shared_bytes)
      : queue_(queue),
        command_([](const CudaQueue& on, Grid grid, const Args& args) { return command_of(on, grid, Kernel{args}); }),
        threads_(threads),
        shared_bytes_(shared_bytes) {
    const DeviceScope scope(queue.ordinal());
    allow_all_shared_memory(queue, &run_alone<Kernel>);
    allow_all_shared_memory(queue, &run_copies<Kernel>);
    check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident_, run_alone<Kernel>, threads, shared_bytes),
          "size a launch");
  }

  int threads() const { return threads_; }

  /// `copies` sets of blocks, one for each net, share the card.
  dim3 blocks(int items, int per_block, int copies) const {
    return dim3(plan_resident_blocks(items, per_block, queue_.multiprocessors(), resident_, copies), copies);
  }
  Command command(dim3 blocks, const Args& args) const {
    return command_(queue_, {blocks, dim3(threads_), shared_bytes_}, args);
  }
  void operator()(dim3 blocks, const Args& args) const { queue_.submit(command(blocks, args)); }

 private:
  const CudaQueue& queue_;
  Command (*command_)(const CudaQueue&, Grid, const Args&);
  int threads_;
  std::size_t shared_bytes_;
  int resident_ = 0;
};

}  // namespace shoal::kernels::cuda
