// The kernel of rollout.cuh. It holds an environment's code, so the build includes this file ahead of the source of
// each built-in environment that is to have one.
#pragma once

#include <shoal/environment.h>

#include "kernels/fused/cuda/rollout.cuh"

namespace shoal::kernels::cuda {

template <class Env>
__global__ void __launch_bounds__(detail::kMaxSimThreads, 1)
    rollout_kernel(const RolloutStep* __restrict__ all_steps, int steps, int network_byte) {
#if __CUDA_ARCH__ >= 800
  // A step's arguments arrive in shared memory during the step before.
  auto& held = dynamic_shared<RolloutStep[2]>();
  const auto start_fetch = [&](int step) {
    const auto* from = reinterpret_cast<const uint4*>(all_steps + blockIdx.z * steps + step);
    for (int i = threadIdx.x; i < sizeof(RolloutStep) / sizeof(uint4); i += blockDim.x)
      start_vector_copy(reinterpret_cast<uint4*>(&held[step % 2]) + i, from + i);
  };
  start_fetch(0);
  finish_copies();

  int* staged = &dynamic_shared<int>(sizeof held);
  const ForwardBlock<RolloutSize> network(held[0].act, kActor, network_byte);
  detail::stage_state(held[0].sim.args, held[0].sim.launch, staged);
  const int rows = held[0].sim.launch.envs_per_block * held[0].act.batch.agents;
#pragma unroll 1
  for (int step = 0; step < steps; ++step) {
    if (step + 1 < steps) start_fetch(step + 1);
    const auto& [act, sim] = held[step % 2];
    network.run(act, blockIdx.x * rows, min((blockIdx.x + 1) * rows, act.rows), blockDim.x);
    __syncthreads();
    __builtin_assume(__isGlobal(sim.variants));
    detail::CudaExecutor<true> executor(sim.args, sim.launch, staged);
    detail::run_operation(detail::EnvVariants<Env>{static_cast<const Env*>(sim.variants)}, executor);
    finish_copies();
  }
  detail::keep_state(held[0].sim.args, held[0].sim.launch, staged);
#endif
}

}  // namespace shoal::kernels::cuda

extern "C" const shoal::detail::EnvEntry* SHOAL_DETAIL_SYMBOL(shoal_environment_)();

#undef SHOAL_ENVIRONMENT
#define SHOAL_ENVIRONMENT(Env)                                                                          \
  extern "C" ::shoal::detail::CudaKernel* SHOAL_DETAIL_SYMBOL(shoal_cuda_kernel_)() {                   \
    ::shoal::kernels::cuda::add_rollout_kernel(SHOAL_DETAIL_SYMBOL(shoal_environment_)()->kernels.cuda, \
                                               &::shoal::kernels::cuda::rollout_kernel<Env>);           \
    return &::shoal::detail::run_on_cuda<Env>;                                                          \
  }
