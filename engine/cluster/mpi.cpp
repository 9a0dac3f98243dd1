#include "engine/cluster/mpi.h"

#include <fmt/format.h>

namespace shoal::engine {
namespace {

/// MPI's libraries have one of two binary interfaces, and a build may have a module for each. The launcher tells which
/// to take, and otherwise it is the first that loads.
std::string load_mpi(Launch::Kind launcher) {
  std::vector<std::string> modules{"openmpi", "mpich"};
  std::erase_if(modules, std::not_fn(kernels::has_module));
  if (modules.size() > 1 && launcher == Launch::Kind::kOpenMpi) modules = {"openmpi"};
  if (modules.size() > 1 && launcher == Launch::Kind::kHydra) modules = {"mpich"};
  std::string problem;
  for (const std::string& name : modules) {
    problem = kernels::load_module(name);
    if (problem.empty()) return "";
  }
  return fmt::format("no MPI library was found ({}; load your site's MPI module, or add its folder to LD_LIBRARY_PATH)",
                     problem);
}

}  // namespace

bool has_mpi_module() { return kernels::has_module("openmpi") || kernels::has_module("mpich"); }

std::string why_mpi_is_missing(const Launch& launch) {
  if (!has_mpi_module()) return "shoal was built without MPI (install one and build again)";
  static const std::string problem = load_mpi(launch.kind);  // a process has room for one MPI
  return problem;
}

std::string mpi_problem(const Launch& launch) {
  if (has_mpi_module() && launch.wireup == Launch::Wireup::kNone) {
    return launch.kind == Launch::Kind::kSrun ? "this srun offers no MPI (add --mpi=pmix)"
                                              : launch.name + " offers no MPI (use mpirun)";
  }
  const std::string missing = why_mpi_is_missing(launch);
  return missing.empty() ? kernels::offered<Mpi>().problem(launch) : missing;
}

MpiRank join_mpi(Seconds timeout) { return kernels::offered<Mpi>().join(timeout); }

std::unique_ptr<Channel> open_mpi_channel() { return kernels::offered<Mpi>().open_channel(); }

std::unique_ptr<Reducer> make_mpi_reducer(kernels::Backend backend, Heartbeat& heartbeat) {
  return kernels::offered<Mpi>().make_reducer(backend, heartbeat);
}

}  // namespace shoal::engine
