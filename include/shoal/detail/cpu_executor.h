// Runs an environment on the CPU. State is [chunk][word][lane]: a chunk is one environment, or kLanes in lockstep.
#pragma once

#include <shoal/detail/agent_lanes_executor.h>
#include <shoal/detail/episode.h>
#include <shoal/detail/lockstep_executor.h>

namespace shoal::detail {

template <class Env>
concept Lockstep = Env::lockstep;
template <class Env>
concept LockstepAgents = Env::lockstep_agents;

/// Lanes share their parameters, so with variants even a lockstep environment takes one at a time.
template <class Env>
void run_variants_on_cpu(const void* variants, const SimArgs& args, int first, int last, void* /*workspace*/) {
  for (int env = first; env < last; ++env) {
    SerialExecutor executor(args, env);
    run_operation(EnvVariants<Env>{static_cast<const Env*>(variants)}, executor);
  }
}

template <class Env>
auto make_cpu_executor(const SimArgs& args, int chunk, [[maybe_unused]] void* workspace) {
  static_assert(!(Lockstep<Env> && LockstepAgents<Env>), "declare lockstep or lockstep_agents, not both");
  if constexpr (Lockstep<Env>) {
    return LockstepExecutor(args, chunk, workspace);
  } else if constexpr (LockstepAgents<Env>) {
    return AgentLanesExecutor(args, chunk, workspace);
  } else {
    return SerialExecutor(args, chunk);
  }
}

template <class Env>
void run_on_cpu(const void* env_bytes, const SimArgs& shared_args, int first, int last, void* workspace) {
  if (LockstepAgents<Env> && shared_args.shape.agents < kLanes)
    return run_variants_on_cpu<Env>(env_bytes, shared_args, first, last, workspace);
  vectorized([&] {
    // Copies, which no store to the state can alias, so the compiler keeps their members in registers.
    const Env env = *static_cast<const Env*>(env_bytes);
    const SimArgs args = shared_args;
    for (int chunk = first; chunk < last; ++chunk) {
      auto executor = make_cpu_executor<Env>(args, chunk, workspace);
      run_operation(FixedEnv<Env>{env}, executor);
    }
  });
}

}  // namespace shoal::detail
