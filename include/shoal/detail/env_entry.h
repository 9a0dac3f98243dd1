#pragma once

#include <shoal/detail/sim_args.h>
#include <shoal/setup.h>

#include <memory>

namespace shoal {
class Canvas;
}

namespace shoal::detail {

using DrawHook = void(const void* env, Canvas& canvas);

/// All that the engine knows of a compiled environment.
struct EnvEntry {
  const char* name;
  const char* summary;
  std::shared_ptr<const void> (*construct)(Setup& setup);
  EnvKernels kernels;
  DrawHook* draw;  // null where the environment has none
};

/// Lets configs name the environment, for the life of the process. Safe from any thread. Returns true.
bool register_environment(const EnvEntry* entry);

}  // namespace shoal::detail
