#pragma once

#include "devices/variables.h"

namespace shoal::devices {

/// How this process was started, as far as its variables tell.
struct Launch {
  enum class Kind { kNone, kTorchrun, kOpenMpi, kHydra, kSrun, kPmi };

  bool has_peers() const { return world_size > 1 || size_unknown; }

  Kind kind = Kind::kNone;
  std::string name = {};
  int rank = 0;
  int world_size = 1;  // the least that it can be, where unknown
  int local_rank = 0;
  int local_size = 1;
  bool on_one_machine = false;  // as far as every rank can tell
  bool size_unknown = false;    // only MPI can tell
  bool offers_mpi = false;
  std::string job = {};      // the same on all ranks of one launch
  std::string problem = {};  // with the variables
};

/// Launchers pass an outer one's variables through, so the innermost wins, and every number comes from it alone.
Launch recognize_launch(const Variables& variables);

}  // namespace shoal::devices
