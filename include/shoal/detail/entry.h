// SHOAL_ENVIRONMENT. shoal_add_environment() compiles one source twice, with SHOAL_ENVIRONMENT_NAME defined: nvcc makes
// its CUDA kernel, and the C++ compiler the rest of its entry.
#pragma once

#include <shoal/detail/env_entry.h>

#define SHOAL_DETAIL_PASTE(a, b) a##b
#define SHOAL_DETAIL_JOIN(a, b) SHOAL_DETAIL_PASTE(a, b)
#define SHOAL_DETAIL_SYMBOL(prefix) SHOAL_DETAIL_JOIN(prefix, SHOAL_ENVIRONMENT_NAME)

#ifndef SHOAL_ENVIRONMENT_NAME
#error "Build an environment with the CMake function shoal_add_environment()."
#endif

#ifdef __CUDACC__
#include <shoal/detail/cuda_executor.cuh>

#define SHOAL_ENVIRONMENT(Env)                                                        \
  extern "C" ::shoal::detail::CudaKernel* SHOAL_DETAIL_SYMBOL(shoal_cuda_kernel_)() { \
    return &::shoal::detail::run_on_cuda<Env>;                                        \
  }

#else
#include <shoal/detail/audit_executor.h>
#include <shoal/detail/cpu_executor.h>

namespace shoal::detail {

/// Stands in for a World, and lists the types of its phases.
struct PhaseList {
  template <class Phase>
  static inline char identity = 0;

  template <class Phase>
  void once(const Phase& /*phase*/) {
    phases.push_back(&identity<Phase>);
  }
  void each_agent(const auto& phase) { once(phase); }
  void each(int /*count*/, const auto& phase) { once(phase); }
  void find_neighbours(const Neighbours& list) { once(list); }
  void rank(const Ranking& ranking) { once(ranking); }
  int phases_run() const { return static_cast<int>(phases.size()); }

  std::vector<const void*> phases;
};

template <class Env>
EnvHooks make_hooks() {
  EnvHooks hooks;
  if constexpr (requires(Env writable, Canvas & canvas) { writable.draw(canvas); }) {
    static_assert(
        requires(const Env env, Canvas& canvas) { env.draw(canvas); }, "declare draw const");
    hooks.draw = [](const void* env, Canvas& canvas) { static_cast<const Env*>(env)->draw(canvas); };
  }
  if constexpr (requires(const Env env, const Canvas& canvas) { std::string(env.describe(canvas, 0)); }) {
    hooks.describe = [](const void* env, const Canvas& canvas, int agent) -> std::string {
      return static_cast<const Env*>(env)->describe(canvas, agent);
    };
  }
  if constexpr (requires(const Env env) { std::string(env.action_name(0)); }) {
    hooks.action_name = [](const void* env, int choice) -> std::string {
      return static_cast<const Env*>(env)->action_name(choice);
    };
  }
  hooks.list_phases = [](const void* object, [[maybe_unused]] int scripts) {
    const Env& env = *static_cast<const Env*>(object);
    PhaseList world;
    env.reset(world);
    world.phases.push_back(nullptr);
    env.step(world);
    world.phases.push_back(nullptr);
    if constexpr (requires { env.before_observe(world); }) env.before_observe(world);
    if constexpr (HasScripts<Env, PhaseList>) {
      for (int index = 0; index < scripts; ++index) {
        world.phases.push_back(nullptr);
        env.act(world, Script{index});
      }
    }
    return world.phases;
  };
  return hooks;
}

template <class Env>
EnvEntry make_entry(const char* name, CudaKernel* cuda) {
  static_assert(std::is_trivially_copyable_v<Env>, "an environment is copied to the GPU: keep lists in a Table");
  static_assert(sizeof(Env) <= kMaxEnvBytes, "an environment's struct holds at most 1 KB: keep large data in a Table");
  const auto construct = [](Setup& setup) -> std::shared_ptr<const void> { return std::make_shared<Env>(setup); };
  using Value = typename ObservedBy<Env>::Value;
  const EnvKernels kernels{.lanes = Lockstep<Env> ? kLanes : 1,
                           .cpu = &run_on_cpu<Env>,
                           .cuda = cuda,
                           .audit = &run_audited<Env>,
                           .observing = kObserving<Env, Observer<AuditExecutor::StateView, float>>,
                           .observation_type = std::is_same_v<Value, float>  ? ObservationType::kFloat
                                               : std::is_same_v<Value, bool> ? ObservationType::kBit
                                                                             : ObservationType::kByte,
                           .object_bytes = sizeof(Env),
                           .has_scripts = HasScripts<Env, PhaseList>,
                           .is_lockstep = Lockstep<Env> || LockstepAgents<Env>};
  return {name, Env::summary, construct, kernels, &run_variants_on_cpu<Env>, make_hooks<Env>()};
}

}  // namespace shoal::detail

#ifdef SHOAL_ENVIRONMENT_HAS_CUDA
extern "C" ::shoal::detail::CudaKernel* SHOAL_DETAIL_SYMBOL(shoal_cuda_kernel_)();
#define SHOAL_DETAIL_CUDA_KERNEL SHOAL_DETAIL_SYMBOL(shoal_cuda_kernel_)()
#else
#define SHOAL_DETAIL_CUDA_KERNEL nullptr
#endif

#ifdef SHOAL_PLUGIN_INTERFACE
// All that a plug-in exports. shoal_plugin_interface must never change its signature: it detects version mismatches.
#define SHOAL_DETAIL_ENTRY                                                                 \
  extern "C" __attribute__((visibility("default"))) const char* shoal_plugin_interface() { \
    return SHOAL_PLUGIN_INTERFACE;                                                         \
  }                                                                                        \
  extern "C" __attribute__((visibility("default"))) const ::shoal::detail::EnvEntry* shoal_plugin_entry
#else
#define SHOAL_DETAIL_ENTRY extern "C" const ::shoal::detail::EnvEntry* SHOAL_DETAIL_SYMBOL(shoal_environment_)
#endif

#ifdef SHOAL_ENVIRONMENT_REGISTERS
#define SHOAL_DETAIL_REGISTRATION                       \
  [[maybe_unused]] static const bool shoal_registered = \
      ::shoal::detail::register_environment(SHOAL_DETAIL_SYMBOL(shoal_environment_)());
#else
#define SHOAL_DETAIL_REGISTRATION
#endif

#define SHOAL_ENVIRONMENT(Env)                                                                                     \
  SHOAL_DETAIL_ENTRY() {                                                                                           \
    static const auto entry = ::shoal::detail::make_entry<Env>(SHOAL_ENVIRONMENT_TITLE, SHOAL_DETAIL_CUDA_KERNEL); \
    return &entry;                                                                                                 \
  }                                                                                                                \
  SHOAL_DETAIL_REGISTRATION

#endif  // __CUDACC__
