// NCCL is loaded when it is first needed, so a machine with one GPU can do without it.
#pragma once

#include <optional>

#include "backend.h"
#include "distributed/deadline.h"
#include "distributed/reducer.h"

namespace shoal::distributed {

/// Why NCCL cannot be used, and the cure; or empty.
std::string nccl_problem();

/// The text that all members of a new communicator must be given.
std::string make_nccl_id();

struct NcclMember {
  std::string id;
  int rank, size;
  Seconds timeout;
  bool peers_can_vanish;  // they are other processes; a thread of this one reports its own failure
};

/// Starts joining. The first sum waits for the other members. Destroy the graphs that hold its sums before it.
std::unique_ptr<Reducer> make_nccl_reducer(kernels::Backend& backend, const NcclMember& member);

}  // namespace shoal::distributed
