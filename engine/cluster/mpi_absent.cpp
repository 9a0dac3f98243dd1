// Takes the place of mpi.cpp in a build without MPI.
#include <stdexcept>

#include "engine/cluster/mpi.h"

namespace shoal::engine {

std::string mpi_problem(const Launch&) { return "shoal was built without MPI (install one and build again)"; }

std::unique_ptr<MpiWorld> MpiWorld::join(Seconds) { throw std::logic_error(mpi_problem({})); }

}  // namespace shoal::engine
