#pragma once

#include <shoal/detail/sim_args.h>
#include <shoal/setup.h>

#include <memory>

namespace shoal {
class Canvas;
}

namespace shoal::detail {

using DrawHook = void(const void* env, Canvas& canvas);
using DescribeHook = std::string(const void* env, const Canvas& canvas, int agent);
using ActionNameHook = std::string(const void* env, int choice);
/// Tells apart the phases that an object runs, without running them.
using PhaseListHook = std::vector<const void*>(const void* env, int scripts);

/// What the engine can ask of an environment on the host. Each of the first three is null where it has none.
struct EnvHooks {
  DrawHook* draw = nullptr;
  DescribeHook* describe = nullptr;
  ActionNameHook* action_name = nullptr;
  PhaseListHook* list_phases = nullptr;
};

/// All that the engine knows of a compiled environment.
struct EnvEntry {
  const char* name;
  const char* summary;
  std::shared_ptr<const void> (*construct)(Setup& setup);
  EnvKernels kernels;
  CpuKernel* variants_on_cpu;  // with `lanes` of 1
  EnvHooks hooks;
};

/// Lets configs name the environment, for the life of the process. Safe from any thread. Returns true.
bool register_environment(const EnvEntry* entry);

}  // namespace shoal::detail
