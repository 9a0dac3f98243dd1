#pragma once

#include "engine/algorithms/reducer.h"
#include "engine/cluster/heartbeat.h"
#include "kernels/device/backend.h"

namespace shoal::engine {

bool has_mpi_module();
/// Loads MPI without starting it. Returns why that failed, or an empty string.
std::string why_mpi_is_missing(const Launch& launch);

/// Why this build cannot use MPI under that launcher, or empty.
std::string mpi_problem(const Launch& launch);

struct MpiRank {
  int rank, size;
};

/// Waits for the other ranks. Unless the program has started MPI itself, starts it now and finalises it at exit. All
/// ranks must make the same calls, of this function and then of the next two.
MpiRank join_mpi(Seconds timeout);

std::unique_ptr<Channel> open_mpi_channel();

/// Sums through host memory, so a GPU cannot record it in a graph. A sum gives up once `heartbeat` finds a failure.
std::unique_ptr<Reducer> make_mpi_reducer(kernels::Backend backend, Heartbeat& heartbeat);

/// What an MPI module offers for the functions above.
struct Mpi {
  decltype(&mpi_problem) problem;
  decltype(&join_mpi) join;
  decltype(&open_mpi_channel) open_channel;
  decltype(&make_mpi_reducer) make_reducer;
};

}  // namespace shoal::engine
