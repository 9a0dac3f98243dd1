// Takes the place of mpi.cpp in a build without MPI.
#include <stdexcept>

#include "engine/cluster/mpi.h"

namespace shoal::engine {

std::string mpi_problem(const Launch&) { return "shoal was built without MPI (install one and build again)"; }

MpiRank join_mpi(Seconds) { throw std::logic_error(mpi_problem({})); }
std::unique_ptr<Channel> open_mpi_channel() { throw std::logic_error(mpi_problem({})); }
std::unique_ptr<Reducer> make_mpi_reducer(kernels::Backend, Heartbeat&) { throw std::logic_error(mpi_problem({})); }

}  // namespace shoal::engine
