// Takes the place of nccl.cpp in a build without NCCL.
#include <stdexcept>

#include "engine/cluster/nccl.h"

namespace shoal::engine {

std::string nccl_problem() { return "shoal was built without it; install NCCL with its header, and build again"; }

std::string make_nccl_id() { throw std::logic_error(nccl_problem()); }

std::unique_ptr<Reducer> make_nccl_reducer(kernels::Backend, const NcclMember&) {
  throw std::logic_error(nccl_problem());
}

}  // namespace shoal::engine
