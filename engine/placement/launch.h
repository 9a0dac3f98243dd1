#pragma once

#include "engine/base/host.h"

namespace shoal::engine {

/// How this process was started, as far as its variables tell.
struct Launch {
  enum class Kind { kNone, kTorchrun, kOpenMpi, kHydra, kSrun, kPmi };
  /// How the launcher lets an MPI library start.
  enum class Wireup { kNone, kOwn, kSlurmPmi2 };

  bool has_peers() const { return world_size > 1 || size_unknown; }

  Kind kind = Kind::kNone;
  std::string name = {};
  int rank = 0;
  int world_size = 1;  // a lower bound where `size_unknown`
  int local_rank = 0;
  int local_size = 1;
  bool on_one_machine = false;  // as far as every rank can tell
  bool size_unknown = false;    // only MPI can tell
  Wireup wireup = Wireup::kNone;
  std::string job = {};      // the same on all ranks of one launch
  std::string problem = {};  // what is wrong with the launcher's variables, or empty
};

/// Whether this is SLURM's batch script, or a process of it, rather than a task of srun's. The script has the variables
/// of a step too if it was submitted from within one.
bool is_batch_script(const Variables& variables);

/// Nested launchers pass the outer launcher's variables on, so every number is taken from the innermost launcher alone.
Launch recognize_launch(const Variables& all);

}  // namespace shoal::engine
