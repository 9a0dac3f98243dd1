// NCCL is loaded when it is first needed, so a machine with one GPU can do without it.
#pragma once

#include "engine/algorithms/reducer.h"
#include "engine/cluster/heartbeat.h"
#include "kernels/device/backend.h"

namespace shoal::engine {

/// Why NCCL cannot be used, and the fix; or empty.
std::string nccl_problem();

/// The text that all members of a new communicator must be given.
std::string make_nccl_id();

/// A barrier that makes one process's threads queue each sum together. Outside a graph, a launch may load a kernel,
/// which can wait for all GPUs to be idle. That would deadlock with a GPU already in a sum that needs this thread.
struct LaunchBarrier {
  explicit LaunchBarrier(int count) : threads(count) {}

  int threads;
  std::atomic<std::int64_t> arrivals = 0;
};

struct NcclMember {
  std::string id;
  int rank, size;
  Heartbeat& heartbeat;                           // must outlive the reducer
  std::shared_ptr<LaunchBarrier> launch_barrier;  // null where sums are recorded in graphs
};

/// Starts to join the communicator; the first sum waits for the other members. Destroy its graphs before the reducer.
std::unique_ptr<Reducer> make_nccl_reducer(kernels::Backend backend, const NcclMember& member);

/// What the CUDA module offers for the functions above.
struct Nccl {
  decltype(&nccl_problem) problem;
  decltype(&make_nccl_id) make_id;
  decltype(&make_nccl_reducer) make_reducer;
};

}  // namespace shoal::engine
