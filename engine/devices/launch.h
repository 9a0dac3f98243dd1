#pragma once

#include "devices/variables.h"

namespace shoal::devices {

/// How this process was started, as far as its variables tell.
struct Launch {
  enum class Kind { kNone, kTorchrun, kOpenMpi, kHydra, kSrun, kPmi };
  /// What the launcher offers an MPI library to start by.
  enum class Wireup { kNone, kOwn, kSlurmPmi2 };

  bool has_peers() const { return world_size > 1 || size_unknown; }

  Kind kind = Kind::kNone;
  std::string name = {};
  int rank = 0;
  int world_size = 1;  // the least that it can be, where unknown
  int local_rank = 0;
  int local_size = 1;
  bool on_one_machine = false;  // as far as every rank can tell
  bool size_unknown = false;    // only MPI can tell
  Wireup wireup = Wireup::kNone;
  std::string job = {};      // the same on all ranks of one launch
  std::string problem = {};  // with the variables
};

/// Whether this is SLURM's batch script, or a process of it, rather than a task of srun's. The script has the variables
/// of a step too if it was submitted from within one.
bool is_batch_script(const Variables& variables);

/// Launchers pass an outer one's variables through, so the innermost wins, and every number comes from it alone.
Launch recognize_launch(const Variables& all);

}  // namespace shoal::devices
