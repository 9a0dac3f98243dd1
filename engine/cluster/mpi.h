#pragma once

#include "engine/algorithms/reducer.h"
#include "engine/cluster/heartbeat.h"
#include "kernels/device/backend.h"

namespace shoal::engine {

/// Why this build cannot use MPI under that launcher, or empty.
std::string mpi_problem(const Launch& launch);

/// All ranks of MPI's world. They must all make the same calls.
class MpiWorld {
 public:
  /// Waits for the other ranks. Unless the program has started MPI itself, starts it now and finalises it at exit.
  static std::unique_ptr<MpiWorld> join(Seconds timeout);
  virtual ~MpiWorld() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;
  virtual std::unique_ptr<Channel> open_channel() = 0;
  /// Sums through host memory, so a GPU cannot record it in a graph. A sum gives up once `heartbeat` finds a failure.
  virtual std::unique_ptr<Reducer> make_reducer(kernels::Backend backend, Heartbeat& heartbeat) = 0;
};

}  // namespace shoal::engine
