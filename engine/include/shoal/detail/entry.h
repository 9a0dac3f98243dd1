// SHOAL_ENVIRONMENT. shoal_add_environment() compiles one source twice, with SHOAL_ENVIRONMENT_NAME defined: nvcc makes
// its CUDA kernel, and the C++ compiler the rest of its entry.
#pragma once

#include <shoal/detail/env_entry.h>

#define SHOAL_DETAIL_PASTE(a, b) a##b
#define SHOAL_DETAIL_JOIN(a, b) SHOAL_DETAIL_PASTE(a, b)
#define SHOAL_DETAIL_SYMBOL(prefix) SHOAL_DETAIL_JOIN(prefix, SHOAL_ENVIRONMENT_NAME)
#define SHOAL_DETAIL_QUOTE(a) #a
#define SHOAL_DETAIL_TEXT(a) SHOAL_DETAIL_QUOTE(a)

#ifdef __CUDACC__
#include <shoal/detail/cuda_executor.cuh>

#define SHOAL_ENVIRONMENT(Env)                                                        \
  extern "C" ::shoal::detail::CudaKernel* SHOAL_DETAIL_SYMBOL(shoal_cuda_kernel_)() { \
    return &::shoal::detail::run_on_cuda<Env>;                                        \
  }

#else
#include <shoal/detail/cpu_executor.h>

namespace shoal::detail {

template <class Env>
EnvEntry make_entry(const char* name, CudaKernel* cuda) {
  static_assert(std::is_trivially_copyable_v<Env>, "an environment is copied to the GPU: keep lists in a Table");
  static_assert(sizeof(Env) <= kMaxEnvBytes, "an environment's struct holds at most 1 KB: keep large data in a Table");
  const auto construct = [](Setup& setup) -> std::shared_ptr<const void> { return std::make_shared<Env>(setup); };
  return {name, Env::summary, construct, {Lockstep<Env> ? kLanes : 1, &run_on_cpu<Env>, cuda}};
}

}  // namespace shoal::detail

#ifdef SHOAL_ENVIRONMENT_HAS_CUDA
extern "C" ::shoal::detail::CudaKernel* SHOAL_DETAIL_SYMBOL(shoal_cuda_kernel_)();
#define SHOAL_DETAIL_CUDA_KERNEL SHOAL_DETAIL_SYMBOL(shoal_cuda_kernel_)()
#else
#define SHOAL_DETAIL_CUDA_KERNEL nullptr
#endif

#define SHOAL_ENVIRONMENT(Env)                                                                                 \
  extern "C" const ::shoal::detail::EnvEntry* SHOAL_DETAIL_SYMBOL(shoal_environment_)() {                      \
    static const auto entry =                                                                                  \
        ::shoal::detail::make_entry<Env>(SHOAL_DETAIL_TEXT(SHOAL_ENVIRONMENT_NAME), SHOAL_DETAIL_CUDA_KERNEL); \
    return &entry;                                                                                             \
  }

#endif  // __CUDACC__
