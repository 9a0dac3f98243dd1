#pragma once

#include <vector>

#include "backend.h"
#include "devices/launch.h"
#include "distributed/deadline.h"
#include "distributed/reducer.h"

namespace shoal::distributed {

/// Why this build cannot use MPI under that launcher, or empty.
std::string mpi_problem(const devices::Launch& launch);

/// All ranks of MPI's world. No call waits longer than the timeout.
class MpiWorld {
 public:
  /// Starts MPI unless the program has. Then it also ends it, at exit.
  static std::unique_ptr<MpiWorld> join(Seconds timeout);
  virtual ~MpiWorld() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;
  /// Every rank's text, by rank.
  virtual std::vector<std::string> exchange(const std::string& own) = 0;
  /// Sums through host memory, so a GPU cannot record it in a graph. It must not outlive this.
  virtual std::unique_ptr<Reducer> make_reducer(kernels::Backend& backend) = 0;
};

}  // namespace shoal::distributed
