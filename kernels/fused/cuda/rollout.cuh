// A small batch spends its rollout on launches, two for each step. Where every block of the environment's kernel can
// have a multiprocessor to itself, one kernel acts and steps through the whole rollout, with the same bits.
#pragma once

#include "kernels/fused/cuda/fused_forward.cuh"

namespace shoal::kernels::cuda {

using RolloutSize = FusedSize<32, 64>;

/// The arguments of the two launches that one step would have been.
struct alignas(16) RolloutStep {
  ForwardArgs act;
  detail::SimCall sim;
};

/// `all_steps` is [blockIdx.z][steps]. Shared memory holds two RolloutSteps, what the environment's kernel would have,
/// and from `network_byte` on a ForwardBlock.
using RolloutKernel = void(const RolloutStep* all_steps, int steps, int network_byte);

/// Says that the environment with the first kernel has the second too. Call it while the CUDA module loads.
void add_rollout_kernel(detail::CudaKernel* stepwise, RolloutKernel* whole);

/// The `Command::fuse_alternating` of a FusedForwardKernel<RolloutSize> that acts.
std::optional<Command> fuse_rollout(const CudaQueue& queue, std::span<const Command* const> run);

}  // namespace shoal::kernels::cuda
