// NCCL is loaded when it is first needed, so a machine with one GPU can do without it.
#pragma once

#include "backend.h"
#include "distributed/heartbeat.h"
#include "distributed/reducer.h"

namespace shoal::distributed {

/// Why NCCL cannot be used, and the cure; or empty.
std::string nccl_problem();

/// The text that all members of a new communicator must be given.
std::string make_nccl_id();

/// Makes the threads of one process queue each sum together. Outside a graph, a thread's launch may load a kernel,
/// which can wait for all GPUs to fall idle; and a GPU whose sum that thread has yet to join never does.
struct Lockstep {
  explicit Lockstep(int count) : threads(count) {}

  int threads;
  std::atomic<std::int64_t> arrivals = 0;
};

struct NcclMember {
  std::string id;
  int rank, size;
  Heartbeat& heartbeat;                // must outlive the reducer
  std::shared_ptr<Lockstep> lockstep;  // null where sums are recorded in graphs
};

/// Starts joining. The first sum waits for the other members. Destroy the graphs that hold its sums before it.
std::unique_ptr<Reducer> make_nccl_reducer(kernels::Backend& backend, const NcclMember& member);

}  // namespace shoal::distributed
